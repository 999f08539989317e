//! Calls that encapsulate and decapsulate, and the checking of their replies.
//!
//! The ciphertexts to decapsulate are made here, so their secrets are known. Only the private key
//! can check an encapsulation, so a sample of them goes back to the server after the run.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use lattisign_core::SecretBytes;
use lattisign_proto::v1;

use crate::calls::{Calls, PinnedVersion};
use crate::checker::{ParsedReply, ReplyChecker, SampleReport, SampledResult};
use crate::client::{Client, decode, encode};
use crate::request::{Operation, Request, is_forged};
use crate::shape::Shape;
use crate::target::Target;
use crate::transport::Protocol;

const CIPHERTEXTS: usize = 256;
const SECRET_BYTES: usize = 32;

pub(crate) async fn calls(
    client: &mut Client,
    shape: &Shape,
    pinned: &PinnedVersion,
) -> Result<Calls> {
    ensure!(
        shape.batch.is_none() && shape.protocol != Protocol::GrpcStream,
        "a KEM has no batches or streams: use --transport grpc or http"
    );
    ensure!(shape.message_bytes.is_none(), "--message-bytes needs a signing key");
    let mut checker = KemChecker {
        shape: shape.clone(),
        version: pinned.version,
        ciphertext_bytes: 0,
        secrets: Vec::new(),
    };
    let request = |operation, body, item| {
        let path = shape.path(operation).parse()?;
        anyhow::Ok(Request { operation, path, body, items: item..item + 1 })
    };
    let mut private = Vec::new();
    for item in 0..CIPHERTEXTS {
        let mut made = pinned.public_key.encapsulate()?;
        made.ciphertext[0] ^= u8::from(is_forged(item));
        let body = checker.decapsulation(&made.ciphertext);
        private.push(request(Operation::Decapsulate, body, item)?);
        checker.ciphertext_bytes = made.ciphertext.len();
        checker.secrets.push(made.shared_secret);
    }
    // Every run decapsulates, if only to check its sample, so a missing grant is reported before
    // the run.
    let trial = client.send(private[0].path.as_str(), private[0].body.clone()).await;
    trial.context("cannot decapsulate")?;

    let message = v1::EncapsulateRequest { key: shape.key.clone(), version: pinned.version };
    let public = vec![request(Operation::Encapsulate, encode(shape.protocol, &message), 0)?];
    Ok(Calls { private, public, checker: Box::new(checker) })
}

/// Checks shared secrets. A sampled encapsulation is stored as its secret followed by its
/// ciphertext.
struct KemChecker {
    shape: Shape,
    version: u32,
    ciphertext_bytes: usize,
    /// The secrets of the original ciphertexts, before some were altered.
    secrets: Vec<SecretBytes>,
}

impl KemChecker {
    fn decapsulation(&self, ciphertext: &[u8]) -> Bytes {
        let request = v1::DecapsulateRequest {
            key: self.shape.key.clone(),
            ciphertext: Bytes::copy_from_slice(ciphertext),
            version: self.version,
        };
        encode(self.shape.protocol, &request)
    }

    fn secret_in(&self, reply: Bytes) -> Result<Bytes> {
        Ok(decode::<v1::DecapsulateResponse>(self.shape.protocol, reply)?.shared_secret)
    }

    async fn decapsulate_sample(
        &self,
        target: &Target,
        sample: &[SampledResult],
        checked: &mut SampleReport,
    ) -> Result<()> {
        let mut client = Client::connect(target, self.shape.protocol).await?;
        let path = self.shape.path(Operation::Decapsulate);
        for (_, kept) in sample {
            let (secret, ciphertext) = kept.split_at(SECRET_BYTES);
            let reply = client.send(&path, self.decapsulation(ciphertext)).await?;
            if self.secret_in(reply)? != secret {
                checked.faults.push("a ciphertext does not decapsulate to its secret");
            }
            checked.encapsulations += 1;
        }
        Ok(())
    }
}

impl ReplyChecker for KemChecker {
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<ParsedReply> {
        if request.operation == Operation::Encapsulate {
            let v1::EncapsulateResponse { ciphertext, shared_secret, .. } =
                decode(self.shape.protocol, reply)?;
            ensure!(
                (ciphertext.len(), shared_secret.len()) == (self.ciphertext_bytes, SECRET_BYTES),
                "an encapsulation has the wrong length"
            );
            let kept = keep.map(|_| [shared_secret, ciphertext].concat());
            return Ok(ParsedReply { kept, errors: Vec::new() });
        }
        let (item, secret) = (request.items.start, self.secret_in(reply)?);
        ensure!(secret.len() == SECRET_BYTES, "a shared secret has the wrong length");
        let agrees = secret[..] == self.secrets[item][..];
        if is_forged(item) {
            ensure!(!agrees, "an altered ciphertext gave the original's secret")
        } else {
            ensure!(agrees, "a decapsulated secret is wrong")
        }
        Ok(ParsedReply::default())
    }

    fn check<'a>(
        &'a self,
        target: &'a Target,
        sample: &'a [SampledResult],
    ) -> BoxFuture<'a, SampleReport> {
        Box::pin(async move {
            let mut checked = SampleReport::default();
            if !sample.is_empty() {
                let outcome = self.decapsulate_sample(target, sample, &mut checked).await;
                checked.cut_short = outcome.err().map(|error| format!("{error:#}"));
            }
            checked
        })
    }
}
