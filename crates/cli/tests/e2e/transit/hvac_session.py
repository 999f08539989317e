"""A key's whole life through hvac, on the server at VAULT_ADDR."""

import hashlib
import os
from base64 import b64decode, b64encode

import hvac
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA65PublicKey
from hvac.exceptions import Forbidden, InvalidPath, InvalidRequest

address = os.environ["VAULT_ADDR"]
client = hvac.Client(url=address, token=os.environ["VAULT_TOKEN"])
unauthorized = hvac.Client(url=address, token="not-a-token")
transit = client.secrets.transit
hello, other = b64encode(b"hello").decode(), b64encode(b"other").decode()


def refusal(kind, call, *args, **options):
    try:
        call(*args, **options)
    except kind as error:
        return error.errors
    raise AssertionError(f"{call.__name__} was not refused")


def is_valid(text, signature):
    return transit.verify_signed_data("k", text, signature=signature)["data"]["valid"]


assert client.is_authenticated() and not unauthorized.is_authenticated()
assert client.sys.is_initialized() and not client.sys.is_sealed()
assert client.sys.read_health_status().status_code == 200
assert client.sys.read_health_status(method="GET", standby_ok=True)["sealed"] is False

# `create_key` and `sign_data` check their arguments against lists that lack ML-DSA.
client.write_data("transit/keys/k", data={"type": "ml-dsa", "parameter_set": "65"})
assert transit.list_keys()["data"]["keys"] == ["default", "k"]
raw = b64decode(transit.read_key("k")["data"]["keys"]["1"]["public_key"])
public = MLDSA65PublicKey.from_public_bytes(raw)

first = transit.sign_data("k", hello)["data"]["signature"]
public.verify(b64decode(first.removeprefix("vault:v1:")), b"hello")
assert is_valid(hello, first) and not is_valid(other, first)

mu = hashlib.shake_256(hashlib.shake_256(raw).digest(64) + b"\0\0hello").digest(64)
by_mu = {"input": b64encode(mu).decode(), "prehashed": True}
signed = client.write_data("transit/sign/k/mldsa-mu", data=by_mu)["data"]
assert is_valid(hello, signed["signature"])

assert transit.rotate_key("k")["data"]["latest_version"] == 2
second = transit.sign_data("k", hello, hash_algorithm="sha2-256")["data"]["signature"]
assert second.startswith("vault:v2:") and is_valid(hello, second)
assert is_valid(hello, first)

items = [{"input": hello}, {"input": "*"}, {"input": other}]
batch = transit.sign_data("k", batch_input=items, key_version=1)["data"][
    "batch_results"
]
assert [result["key_version"] for result in batch] == [1, 0, 1]
assert is_valid(other, batch[2]["signature"])

denied = refusal(Forbidden, unauthorized.secrets.transit.sign_data, "k", hello)
assert denied == ["permission denied"]
missing = refusal(InvalidRequest, transit.sign_data, "none", hello)
assert missing == ["signing key not found"]
assert "AES" in refusal(InvalidRequest, transit.create_key, "e")[0]

transit.update_key_configuration("k", min_encryption_version=2)
transit.update_key_configuration("k", min_decryption_version=2, deletion_allowed=True)
assert "too old" in refusal(InvalidRequest, is_valid, hello, first)[0]
assert transit.trim_key("k", 2)["data"]["min_available_version"] == 2
assert transit.delete_key("k").status_code == 204
refusal(InvalidPath, transit.read_key, "k")
print("done")
