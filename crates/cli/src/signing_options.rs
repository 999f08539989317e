//! The flags that signing and verifying must agree on.

use lattisign_client::{Content, EcdsaEncoding, Padding, PreHash};

#[derive(Clone, Copy, Default, PartialEq, clap::Args)]
pub(crate) struct SigningOptions {
    /// The function that hashes the file, such as SHA2-512. For ML-DSA this chooses HashML-DSA
    /// [default: none; the curve's for ECDSA; SHA2-256 for RSA]
    #[arg(long, value_name = "NAME")]
    pub(crate) hash: Option<PreHash>,
    /// For an RSA key [default: pss]
    #[arg(long, ignore_case = true)]
    pub(crate) padding: Option<PaddingName>,
    /// For an ECDSA key [default: der]
    #[arg(long, ignore_case = true)]
    pub(crate) encoding: Option<EncodingName>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum PaddingName {
    Pss,
    /// As `openssl dgst` signs
    Pkcs1v15,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum EncodingName {
    Der,
    /// r and s at a fixed width
    Raw,
}

impl SigningOptions {
    pub(crate) fn apply(self, content: Content, context: &str) -> Content {
        let padding = self.padding.map(|name| match name {
            PaddingName::Pss => Padding::Pss,
            PaddingName::Pkcs1v15 => Padding::Pkcs1v15,
        });
        let encoding = self.encoding.map(|name| match name {
            EncodingName::Der => EcdsaEncoding::Der,
            EncodingName::Raw => EcdsaEncoding::Raw,
        });
        let content = self.hash.into_iter().fold(content, Content::pre_hash);
        let content = padding.into_iter().fold(content, Content::padding);
        encoding.into_iter().fold(content, Content::encoding).context(context.as_bytes())
    }

    /// The flags that differ from the defaults, as a user would type them.
    pub(crate) fn to_flags(self) -> String {
        let flags = [
            self.hash.map(|hash| format!("--hash {hash}")),
            (self.padding == Some(PaddingName::Pkcs1v15)).then(|| "--padding pkcs1v15".into()),
            (self.encoding == Some(EncodingName::Raw)).then(|| "--encoding raw".into()),
        ];
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
