//! JSON Web Keys: AKP for ML-DSA (RFC 9964), OKP for Ed25519 (RFC 8037), and EC and RSA (RFC 7518).

use std::borrow::Cow;

use base64ct::{Base64UrlUnpadded, Encoding};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::identifier::with_family;
use super::kind::{Kind, PRIVATE, PUBLIC};
use super::private::PrivateKey;
use super::public::PublicKey;
use super::text;
use crate::error::quoted;
use crate::family::{CURVES, Curve, Family, UNCOMPRESSED_POINT};
use crate::secret::{Secret, wiping_stack};
use crate::{Algorithm, Backend, Error, rsa_key};

impl PublicKey {
    /// Reads a JWK. Members that are not part of the key are ignored.
    ///
    /// # Errors
    /// If it is malformed, of another type, or private.
    pub fn from_jwk(text: &str) -> Result<Self, Error> {
        match Jwk::parse(text)? {
            jwk if jwk.is_private() => Err(Kind::PrivateKey.instead_of(PUBLIC)),
            jwk => jwk.public_key(),
        }
    }

    /// Returns a JSON object with the key's members, `alg`, and the thumbprint as `kid`. RSA has
    /// no `alg`, because its key does not decide it. Only plain ML-DSA and the classical algorithms
    /// have a JWK.
    pub fn to_jwk(&self) -> Option<String> {
        let members = self.jwk_members()?;
        let alg = match self.algorithm().family() {
            Some(Family::Ed25519) => r#""alg":"EdDSA","#,
            Some(Family::Ecdsa(curve)) => &format!(r#""alg":"{}","#, curve.jose_algorithm),
            Some(Family::Rsa(_)) | None => "",
        };
        Some(format!(r#"{{{alg}{members},"kid":"{}"}}"#, thumbprint(&members)))
    }

    /// The SHA-256 thumbprint of the JWK (RFC 7638), in base64url.
    pub fn jwk_thumbprint(&self) -> Option<String> {
        self.jwk_members().map(|members| thumbprint(&members))
    }

    /// Returns the required members, in the order that the thumbprint hashes them.
    fn jwk_members(&self) -> Option<String> {
        let (algorithm, key, text) =
            (self.algorithm(), self.as_bytes(), Base64UrlUnpadded::encode_string);
        Some(match algorithm.family() {
            Some(Family::Ed25519) => format!(r#""crv":"Ed25519","kty":"OKP","x":"{}""#, text(key)),
            Some(Family::Ecdsa(Curve { name, scalar_bytes, .. })) => {
                let (x, y) = key[1..].split_at(scalar_bytes);
                format!(r#""crv":"{name}","kty":"EC","x":"{}","y":"{}""#, text(x), text(y))
            }
            Some(Family::Rsa(modulus_bytes)) => {
                let [n, e] = rsa_key::public_numbers(key, modulus_bytes).map(text);
                format!(r#""e":"{e}","kty":"RSA","n":"{n}""#)
            }
            None if algorithm.is_ml_dsa() => {
                format!(r#""alg":"{algorithm}","kty":"AKP","pub":"{}""#, text(key))
            }
            None => return None,
        })
    }
}

fn thumbprint(members: &str) -> String {
    Base64UrlUnpadded::encode_string(&Sha256::digest(format!("{{{members}}}")))
}

impl PrivateKey {
    /// Reads a private JWK, and checks that its public members belong to its private ones. An RSA
    /// key needs its primes.
    ///
    /// # Errors
    /// If it is malformed, inconsistent, of another type, or public.
    pub fn from_jwk(text: &str, backend: Backend) -> Result<Self, Error> {
        let jwk = Jwk::parse(text)?;
        let public = jwk.public_key()?;
        if !jwk.is_private() {
            return Err(Kind::PublicKey.instead_of(PRIVATE));
        }
        let key = wiping_stack(|| jwk.private_key(&public, backend))?;
        if key.public_key(backend) != public {
            return Err(Error::malformed(match jwk.seed {
                Some(_) => "its `pub` does not belong to its `priv`",
                None => "its public members do not belong to its `d`",
            }));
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
    x: Option<Cow<'a, str>>,
    y: Option<Cow<'a, str>>,
    n: Option<Cow<'a, str>>,
    e: Option<Cow<'a, str>>,
    /// The secrets are borrowed from the input, so that there is no copy to wipe.
    #[serde(rename = "priv", borrow)]
    seed: Option<&'a str>,
    d: Option<&'a str>,
    p: Option<&'a str>,
    q: Option<&'a str>,
    dp: Option<&'a str>,
    dq: Option<&'a str>,
    qi: Option<&'a str>,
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
        // The parser's own message is not used, because it can quote a secret.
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
        let member = |name, digits: &Option<Cow<str>>| decode(name, digits.as_deref());
        let (kty, crv) = (self.kty.as_deref().ok_or_else(|| missing("kty"))?, self.crv.as_deref());
        match (kty, CURVES.into_iter().find(|curve| crv == Some(curve.name))) {
            ("AKP", _) => PublicKey::from_bytes(self.ml_dsa()?, &member("pub", &self.public)?),
            ("OKP", _) if crv == Some("Ed25519") => {
                PublicKey::from_bytes(with_family(Family::Ed25519)?, &member("x", &self.x)?)
            }
            ("EC", Some(curve)) => {
                let (x, y) = (member("x", &self.x)?, member("y", &self.y)?);
                Error::check_length("its `x`", curve.scalar_bytes, &x)?;
                Error::check_length("its `y`", curve.scalar_bytes, &y)?;
                PublicKey::from_point(curve, &[&[UNCOMPRESSED_POINT], &x[..], &y[..]].concat())
            }
            ("RSA", _) => {
                let (n, e) = (member("n", &self.n)?, member("e", &self.e)?);
                PublicKey::from_raw_rsa(&rsa_key::join([&n, &e], &[])?)
            }
            _ => {
                let curve = crv.map(|curve| format!(" on {}", quoted(curve))).unwrap_or_default();
                let kty = quoted(kty);
                Err(Error::malformed(format!(
                    "it is a JWK of type {kty}{curve}, which is not supported"
                )))
            }
        }
    }

    fn ml_dsa(&self) -> Result<Algorithm, Error> {
        let name = self.alg.as_deref().ok_or_else(|| missing("alg"))?;
        let algorithm =
            Algorithm::all().find(|algorithm| algorithm.is_ml_dsa() && algorithm.name() == name);
        algorithm.ok_or_else(|| {
            Error::malformed(format!("its `alg` is {}, not ML-DSA-44, -65 or -87", quoted(name)))
        })
    }

    fn is_private(&self) -> bool {
        if self.kty.as_deref() == Some("AKP") { self.seed.is_some() } else { self.d.is_some() }
    }

    fn private_key(&self, public: &PublicKey, backend: Backend) -> Result<PrivateKey, Error> {
        let algorithm = public.algorithm();
        match algorithm.family() {
            None => PrivateKey::from_seed(algorithm, &decode("priv", self.seed)?),
            Some(Family::Ed25519) => PrivateKey::from_seed(algorithm, &decode("d", self.d)?),
            Some(Family::Ecdsa(curve)) => {
                PrivateKey::from_scalar(curve, &decode("d", self.d)?, backend)
            }
            Some(Family::Rsa(modulus_bytes)) => {
                let Self { d, p, q, dp, dq, qi, .. } = *self;
                let members = [("d", d), ("p", p), ("q", q), ("dp", dp), ("dq", dq), ("qi", qi)];
                let secrets = members.into_iter().map(|(name, digits)| decode(name, digits));
                let secrets = secrets.collect::<Result<Vec<_>, _>>()?;
                let secrets: Vec<&[u8]> = secrets.iter().map(|secret| &secret[..]).collect();
                let numbers = rsa_key::public_numbers(public.as_bytes(), modulus_bytes);
                PrivateKey::from_bytes(algorithm, &rsa_key::join(numbers, &secrets)?, backend)
            }
        }
    }
}

fn missing(member: &str) -> Error {
    Error::malformed(format!("the JWK has no `{member}`"))
}

fn decode(member: &str, digits: Option<&str>) -> Result<Secret<u8>, Error> {
    text::decode::<Base64UrlUnpadded>(digits.ok_or_else(|| missing(member))?)
        .ok_or_else(|| Error::malformed(format!("its `{member}` is not unpadded base64url")))
}
