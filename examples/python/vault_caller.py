"""A caller of Vault's Transit that knows nothing of algorithms: vault_caller.py KEY TARGET

It signs and verifies in a loop, and ends at the first call that fails. It reads the server's address
and token from the file TARGET in each round, as an application does that reloads its settings. On
SIGTERM it verifies every signature that it has made.
"""

import signal
import sys
import threading
from base64 import b64encode
from pathlib import Path

import hvac


def verify(client: hvac.Client, key: str, message: str, signature: str) -> None:
    reply = client.secrets.transit.verify_signed_data(key, message, signature=signature)
    if not reply["data"]["valid"]:
        sys.exit(f"{signature[:20]} is not valid")


def main(key: str, target: Path) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    client = hvac.Client()
    signed: list[tuple[str, str]] = []
    reported = ""
    while not stop.wait(0.01):
        client.url, client.token = target.read_text().split()
        message = b64encode(f"record {len(signed)}".encode()).decode()
        reply = client.secrets.transit.sign_data(key, message)["data"]
        signed.append((message, reply["signature"]))
        verify(client, key, *signed[-1])
        verify(client, key, *signed[0])
        status = f"version {reply['key_version']} signs at {client.url}"
        if status != reported:
            print(reported := status, flush=True)
    for message, signature in signed:
        verify(client, key, message, signature)
    print(f"no call failed, and all {len(signed)} signatures verify")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
