//! The public items of lattisign-client. Lines are only ever added.

use std::fmt::Debug;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use lattisign_client::{
    Algorithm, Builder, Client, Code, Content, Credentials, Error, PreHash, PublicKey, Request,
    Signer, Verdict, Verifier, v1,
};

use super::pin::{fields, signatures, traits};

signatures! {
    Client::builder: fn(&str) -> Builder;
    Builder::credentials: fn(Builder, Credentials) -> Builder;
    Builder::ca_file: fn(Builder, PathBuf) -> Builder;
    Builder::client_certificate: fn(Builder, &'static str, PathBuf) -> Builder;
    Builder::timeout: fn(Builder, Duration) -> Builder;
    Builder::max_retries: fn(Builder, u32) -> Builder;
    Credentials::token: fn(&str) -> Result<Credentials, Error>;
    Content::file: fn(PathBuf) -> Content;
    Content::bytes: fn(Vec<u8>) -> Content;
    Content::reader: fn(File) -> Content;
    Content::context: fn(Content, &[u8]) -> Content;
    Content::pre_hash: fn(Content, PreHash) -> Content;
    Content::padding: fn(Content, lattisign_client::Padding) -> Content;
    Content::encoding: fn(Content, lattisign_client::EcdsaEncoding) -> Content;
    Content::on_progress: fn(Content, fn(u64)) -> Content;
    Signer::public_key: fn(&Signer) -> &lattisign_core::PublicKey;
    Signer::deterministic: fn(Signer, bool) -> Signer;
    Verifier::offline: fn(Vec<PublicKey>) -> Verifier;
    Verifier::algorithms: fn(&Verifier) -> &[lattisign_core::Algorithm];
    Verifier::stored_key: fn(&Verifier) -> Option<&lattisign_proto::v1::Key>;
}

traits! {
    Client, Builder, Signer, Verifier => [Clone + Debug];
    Credentials => [Clone + Debug + Default];
    Verdict => [Copy + Debug + Eq];
    Error => [std::error::Error + Clone + Eq + From<lattisign_core::Error>];
    // A test of the client checks that every unary RPC has such an implementation.
    v1::SignRequest => [Request<Reply = v1::SignResponse>];
}

fields! {
    Verdict { valid: bool, version: u32 }
}

use lattisign_client::{Envelope, Format};

signatures! {
    Format::cms: fn() -> Format;
    Format::dsse: fn() -> Format;
    Format::dsse_about: fn(&str, &str) -> Result<Format, Error>;
    Format::ssh: fn() -> Format;
    Format::ssh_as: fn(&str) -> Format;
    Envelope::parse: fn(&[u8]) -> Result<Option<Envelope>, Error>;
    Envelope::as_bytes: fn(&Envelope) -> &[u8];
    Envelope::format_name: fn(&Envelope) -> &'static str;
    Envelope::signed_at: fn(&Envelope) -> Option<std::time::SystemTime>;
    Envelope::namespace: fn(&Envelope) -> Option<&[u8]>;
    Envelope::predicate_type: fn(&Envelope) -> Option<&str>;
    Signer::version: fn(&Signer) -> u32;
    Content::audit_as: fn(Content, &str) -> Content;
    Credentials::token_file: fn(PathBuf) -> Result<Credentials, Error>;
}

traits! {
    Envelope, Format => [Clone + Debug];
}

fields! {
    Verdict { index: usize }
}

const _: fn(&Signer, &mut Verifier, [Content; 2], &Format, &Envelope) =
    |signer, verifier, [first, second], format, envelope| {
        fn gives<T>(_: impl Future<Output = Result<T, Error>> + Send) {}
        gives::<Envelope>(signer.sign_envelope(first, format));
        gives::<Verdict>(verifier.verify_envelope(second, envelope));
    };

// The futures can be spawned.
const _: fn(Builder, &Client, &Signer, &mut Verifier, [Content; 2]) =
    |builder, client, signer, verifier, [first, second]| {
        fn gives<T>(_: impl Future<Output = Result<T, Error>> + Send) {}
        fn holds<T: Send + Debug>(_: &T) {}
        holds(&first);
        gives::<Client>(builder.connect());
        gives::<v1::Key>(client.call(v1::GetKeyRequest::default()));
        gives::<Signer>(client.signer(""));
        gives::<Verifier>(client.verifier(""));
        gives::<v1::SignResponse>(signer.sign(first));
        gives::<Verdict>(verifier.verify(second, &[]));
    };

const _: fn(Error) = |error| {
    fn is<T>(_: T) {}
    match error {
        Error::Settings { message, .. }
        | Error::Unreachable { message, .. }
        | Error::NotAccepted { message, .. }
        | Error::ConnectionLost { message, .. }
        | Error::Protocol { message, .. }
        | Error::Envelope { message, .. }
        | Error::KeyUnusable { message, .. } => is::<String>(message),
        Error::Timeout { timeout, .. } => is::<Duration>(timeout),
        Error::Status { code, message, retry_after, .. } => {
            is::<tonic::Code>(code);
            is::<(Code, String, Option<Duration>)>((code, message, retry_after));
        }
        Error::Http { status, .. } => is::<u16>(status),
        Error::Algorithm(error) => is::<lattisign_core::Error>(error),
        Error::Read { kind, message, .. } => is::<(ErrorKind, String)>((kind, message)),
        Error::TooLarge { algorithm, limit, .. } => is::<(Algorithm, u64)>((algorithm, limit)),
        _ => {}
    }
};
