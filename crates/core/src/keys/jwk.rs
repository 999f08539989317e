//! ML-DSA keys as JSON Web Keys of type AKP (RFC 9964).

use std::borrow::Cow;

use base64ct::{Base64UrlUnpadded, Encoding};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::kind::{Kind, PRIVATE, PUBLIC};
use super::private::PrivateKey;
use super::public::PublicKey;
use super::text;
use crate::error::quoted;
use crate::secret::{Secret, wiping_stack};
use crate::{Algorithm, Backend, Error};

impl PublicKey {
    /// Reads a JWK. Members other than `kty`, `alg` and `pub` are ignored.
    ///
    /// # Errors
    /// If it is malformed, of another type, or private.
    pub fn from_jwk(text: &str) -> Result<Self, Error> {
        match Jwk::parse(text)? {
            Jwk { seed: Some(_), .. } => Err(Kind::PrivateKey.instead_of(PUBLIC)),
            jwk => jwk.public_key(),
        }
    }

    /// Returns a JSON object with `kty`, `alg`, `pub`, and the thumbprint as `kid`. It is `None`
    /// for every algorithm but plain ML-DSA.
    pub fn to_jwk(&self) -> Option<String> {
        let members = self.jwk_members()?;
        Some(format!(r#"{{{members},"kid":"{}"}}"#, thumbprint(&members)))
    }

    /// The SHA-256 thumbprint of the JWK (RFC 7638), in base64url.
    pub fn jwk_thumbprint(&self) -> Option<String> {
        self.jwk_members().map(|members| thumbprint(&members))
    }

    /// Returns the required members, in the order that the thumbprint hashes them.
    fn jwk_members(&self) -> Option<String> {
        let (algorithm, key) =
            (self.algorithm(), Base64UrlUnpadded::encode_string(self.as_bytes()));
        algorithm.is_ml_dsa().then(|| format!(r#""alg":"{algorithm}","kty":"AKP","pub":"{key}""#))
    }
}

fn thumbprint(members: &str) -> String {
    Base64UrlUnpadded::encode_string(&Sha256::digest(format!("{{{members}}}")))
}

impl PrivateKey {
    /// Reads a private JWK, and checks that its `pub` is what its `priv` expands to.
    ///
    /// # Errors
    /// If it is malformed, inconsistent, of another type, or public.
    pub fn from_jwk(text: &str, backend: Backend) -> Result<Self, Error> {
        let jwk = Jwk::parse(text)?;
        let public = jwk.public_key()?;
        let seed = jwk.seed.ok_or_else(|| Kind::PublicKey.instead_of(PRIVATE))?;
        let key = Self::from_seed(public.algorithm(), &wiping_stack(|| decode("priv", seed))?)?;
        if key.public_key(backend) != public {
            return Err(Error::malformed("its `pub` does not belong to its `priv`"));
        }
        Ok(key)
    }
}

#[derive(Deserialize)]
struct Jwk<'a> {
    kty: Option<Cow<'a, str>>,
    alg: Option<Cow<'a, str>>,
    crv: Option<Cow<'a, str>>,
    #[serde(rename = "pub")]
    public: Option<Cow<'a, str>>,
    /// The seed is borrowed from the input, so that there is no copy to wipe.
    #[serde(rename = "priv", borrow)]
    seed: Option<&'a str>,
    /// Only a JWK set has this member.
    keys: Option<IgnoredAny>,
}

impl<'a> Jwk<'a> {
    fn parse(text: &'a str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        // Serde would otherwise accept an array of the members.
        if text.trim_start().starts_with('[') {
            return Err(Error::malformed("it is a JSON array, not a JWK"));
        }
        // The parser's own message is not used, because it can quote the seed.
        serde_json::from_str(text).map_err(|error| {
            let fault = if error.is_data() {
                "a JWK, whose members are strings and come once each"
            } else {
                "JSON"
            };
            Error::malformed(format!(
                "it is not {fault} (line {}, column {})",
                error.line(),
                error.column()
            ))
        })
    }

    fn public_key(&self) -> Result<PublicKey, Error> {
        if self.kty.is_none() && self.keys.is_some() {
            return Err(Error::malformed("it is a JWK set, not a single JWK"));
        }
        let missing = |member| Error::malformed(format!("the JWK has no `{member}`"));
        let kty = self.kty.as_deref().ok_or_else(|| missing("kty"))?;
        if kty != "AKP" {
            let curve = self.crv.as_deref().map(|curve| format!(" on {}", quoted(curve)));
            let (kty, curve) = (quoted(kty), curve.unwrap_or_default());
            return Err(Error::malformed(format!("it is a JWK of type {kty}{curve}, not \"AKP\"")));
        }
        let name = self.alg.as_deref().ok_or_else(|| missing("alg"))?;
        let algorithm =
            Algorithm::all().find(|algorithm| algorithm.is_ml_dsa() && algorithm.name() == name);
        let algorithm = algorithm.ok_or_else(|| {
            Error::malformed(format!("its `alg` is {}, not ML-DSA-44, -65 or -87", quoted(name)))
        })?;
        let key = self.public.as_deref().ok_or_else(|| missing("pub"))?;
        PublicKey::from_bytes(algorithm, &decode("pub", key)?)
    }
}

fn decode(member: &str, digits: &str) -> Result<Secret<u8>, Error> {
    text::decode::<Base64UrlUnpadded>(digits)
        .ok_or_else(|| Error::malformed(format!("its `{member}` is not unpadded base64url")))
}
