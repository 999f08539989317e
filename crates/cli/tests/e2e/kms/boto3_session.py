"""Signs with each key through boto3, and checks the signatures with `cryptography`."""

import hashlib

import boto3
from botocore.exceptions import ClientError
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding

kms = boto3.client("kms")
MESSAGE = b"hello"


def exception_of(call, **fields):
    try:
        call(**fields)
    except ClientError as error:
        return error.response["Error"]["Code"]


def ways_to_sign(algorithm, key):
    """Returns the options of `cryptography`, and each message type with its bytes."""
    if algorithm.startswith("ML_DSA"):
        key_hash = hashlib.shake_256(key.public_bytes_raw()).digest(64)
        mu = hashlib.shake_256(key_hash + b"\0\0" + MESSAGE).digest(64)
        return [], {"RAW": MESSAGE, "EXTERNAL_MU": mu}
    if algorithm.startswith("ED25519"):
        return [], {"RAW": MESSAGE}
    function = getattr(hashes, "SHA" + algorithm[-3:])()
    if algorithm.startswith("ECDSA"):
        options = [ec.ECDSA(function)]
    elif "PSS" in algorithm:
        options = [padding.PSS(padding.MGF1(function), function.digest_size), function]
    else:
        options = [padding.PKCS1v15(), function]
    return options, {
        "RAW": MESSAGE,
        "DIGEST": hashlib.new(function.name, MESSAGE).digest(),
    }


count = 0
pages = kms.get_paginator("list_aliases").paginate(PaginationConfig={"PageSize": 2})
for alias in pages.search("Aliases[]"):
    metadata = kms.describe_key(KeyId=alias["AliasArn"])["KeyMetadata"]
    assert (metadata["KeyId"], metadata["KeyState"]) == (
        alias["TargetKeyId"],
        "Enabled",
    )
    public = kms.get_public_key(KeyId=metadata["KeyId"])
    key = serialization.load_der_public_key(public["PublicKey"])
    for algorithm in public["SigningAlgorithms"]:
        options, messages = ways_to_sign(algorithm, key)
        for kind, message in messages.items():
            fields = {
                "KeyId": alias["AliasName"],
                "SigningAlgorithm": algorithm,
                "MessageType": kind,
            }
            signed = kms.sign(Message=message, **fields)
            assert signed["KeyId"] == metadata["Arn"]
            key.verify(signed["Signature"], MESSAGE, *options)
            fields["Signature"] = signed["Signature"]
            assert kms.verify(Message=message, **fields)["SignatureValid"]
            refusal = exception_of(kms.verify, Message=message[::-1], **fields)
            assert refusal == "KMSInvalidSignatureException"
        count += 1
assert len(list(kms.get_paginator("list_keys").paginate().search("Keys[]"))) == 9
assert exception_of(kms.create_key) == "UnsupportedOperationException"
print(count, "algorithms")
