// Signs and verifies through AWS's SDK for JavaScript.

const { KMS } = require("@aws-sdk/client-kms");

async function main() {
  const kms = new KMS();
  const request = { KeyId: "alias/default", Message: Buffer.from("hello"), SigningAlgorithm: "ML_DSA_SHAKE_256" };
  const { KeyId, Signature } = await kms.sign(request);
  const { SignatureValid } = await kms.verify({ ...request, KeyId, Signature });
  const altered = await kms.verify({ ...request, Message: Buffer.from("Hello"), Signature }).catch((error) => error);
  console.log(`${SignatureValid} ${altered.name}`);
}

main();
