//! Keys as raw bytes, DER, PEM and JWK, and in certificates. A key that is accepted works, is the
//! one that was written, and survives a round trip. An error is one line of plain text.
//!
//! The input is a form, an algorithm if the form names none, and the key.

use base64_simd::{STANDARD, URL_SAFE_NO_PAD};
use lattisign_core::{Algorithm, Backend, Error, Input, PrivateKey, PublicKey, Randomness, Tier};
use lattisign_server::fuzzing::certificate;
use serde_json::{Value, json};

use crate::Target;
use crate::input::{choose, der_of, key_of, on_every_backend, tagged};

/// Every algorithm.
pub struct Keys(Vec<Algorithm>);

#[derive(Clone, Copy)]
enum Form {
    RawPublic,
    RawPrivate,
    Der,
    Pem,
    Jwk,
}

use Form::*;

impl Default for Keys {
    fn default() -> Self {
        Self(Algorithm::all_quick().collect())
    }
}

impl Target for Keys {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let forms =
            |(algorithm, index): (&Algorithm, u8)| every_form(&key_of(*algorithm, b"seed"), index);
        self.0.iter().zip(0..).flat_map(forms).collect()
    }

    fn check(&mut self, mut input: &[u8]) -> Option<()> {
        match choose(&mut input, &[RawPublic, RawPrivate, Der, Pem, Jwk])? {
            RawPublic => raw_public(*choose(&mut input, &self.0)?, input),
            RawPrivate => raw_private(*choose(&mut input, &self.0)?, input),
            Der => der(input),
            Pem => pem(str::from_utf8(input).ok()?),
            Jwk => jwk(str::from_utf8(input).ok()?),
        }
    }
}

/// `index` is the position of the key's algorithm among the target's.
fn every_form(key: &PrivateKey, index: u8) -> Vec<Vec<u8>> {
    let (algorithm, backend) = (key.algorithm(), Backend::detect());
    let (public, expanded) = (key.public_key(backend), key.to_bytes(backend));
    let mut seeds = vec![
        tagged(&[RawPublic as u8, index], public.as_bytes()),
        tagged(&[RawPrivate as u8, index], &expanded),
    ];
    let Some(public_pem) = public.to_pem() else { return seeds };
    let whole = PrivateKey::from_bytes(algorithm, &expanded, backend).unwrap();
    let mut pems = Vec::from([key, &whole].map(|it| it.to_pem().unwrap().to_vec()).map(text));
    pems.extend([public_pem, certificate(&public, "CN=leaf", &[]).unwrap()]);
    seeds.extend(pems.iter().map(|pem| tagged(&[Der as u8], der_of(pem))));
    seeds.extend(with_every_part(key, &expanded, &public).map(|der| tagged(&[Der as u8], der)));
    if algorithm.tier() == Tier::Classical {
        seeds.push(tagged(&[Jwk as u8], public.to_jwk().unwrap()));
    }
    if algorithm == Algorithm::ML_DSA_44 {
        pems.push(format!("\u{feff}Above\n{}Between\n{}", pems[3], pems[2]).replace('\n', "\r\n"));
        seeds.extend(pems.iter().map(|pem| tagged(&[Pem as u8], pem)));
        let public: Value = serde_json::from_str(&public.to_jwk().unwrap()).unwrap();
        let mut private = public.clone();
        private["priv"] = json!(URL_SAFE_NO_PAD.encode_to_string(key.seed().unwrap()));
        seeds.extend([public, private].map(|jwk| tagged(&[Jwk as u8], jwk.to_string())));
    }
    seeds
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

/// PKCS#8 with the seed, the expanded key and the public key, which the product never writes.
fn with_every_part(key: &PrivateKey, expanded: &[u8], public: &PublicKey) -> Option<Vec<u8>> {
    fn value(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let content = parts.concat();
        match (content.len() as u16).to_be_bytes() {
            [0, short @ ..128] => tagged(&[tag, short], content),
            [high, low] => tagged(&[tag, 0x82, high, low], content),
        }
    }
    if key.algorithm().tier() == Tier::Classical || key.algorithm().is_slh_dsa() {
        return None;
    }
    let both = value(0x30, &[&value(4, &[key.seed()?]), &value(4, &[expanded])]);
    let identifier = &public.to_der()?[4..17];
    let public = value(0x81, &[&[0], public.as_bytes()]);
    Some(value(0x30, &[&[2, 1, 1], identifier, &value(4, &[&both]), &public]))
}

fn accepted<T>(result: Result<T, Error>) -> Option<T> {
    let is_plain = |text: String| text.len() < 1024 && !text.contains(char::is_control);
    result.inspect_err(|error| assert!(is_plain(error.to_string()), "{error:?}")).ok()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

fn raw_public(algorithm: Algorithm, bytes: &[u8]) -> Option<()> {
    let key = accepted(PublicKey::from_bytes(algorithm, bytes))?;
    assert_eq!(key.as_bytes(), bytes);
    let made = on_every_backend(|backend| {
        let held = key.precompute(backend);
        held.encapsulate_with(&[1; 32]).map(|it| (it.ciphertext, it.shared_secret.to_vec()))
    });
    assert_eq!(made.is_ok(), algorithm.is_kem());
    public_round_trip(&key);
    Some(())
}

fn raw_private(algorithm: Algorithm, bytes: &[u8]) -> Option<()> {
    let read = |backend| PrivateKey::from_bytes(algorithm, bytes, backend);
    let written = on_every_backend(|it| read(it).map(|key| key.to_bytes(it).to_vec()));
    assert_eq!(accepted(written)?, bytes);
    use_private(&read(Backend::detect()).unwrap());
    Some(())
}

fn der(bytes: &[u8]) -> Option<()> {
    let armour = |label| {
        let digits = STANDARD.encode_to_string(bytes);
        format!("text\r\n-----BEGIN {label}-----\r\n{digits}\r\n-----END {label}-----")
    };
    let (public, backend) = (accepted(PublicKey::from_der(bytes)), Backend::detect());
    assert_eq!(PublicKey::from_pem(&armour("PUBLIC KEY")).ok(), public);
    let private = accepted(PrivateKey::from_der(bytes, backend));
    assert_eq!(PrivateKey::from_pem(&armour("PRIVATE KEY"), backend).is_ok(), private.is_some());
    match (public, private) {
        (None, None) => return None,
        // ECDSA and RSA keys have several encodings.
        (Some(key), None) if has_parameters(key.algorithm()) => public_round_trip(&key),
        (None, Some(key)) if has_parameters(key.algorithm()) => use_private(&key),
        // One key has one SubjectPublicKeyInfo.
        (Some(key), None) => assert!(contains(bytes, &key.to_der().unwrap())),
        (None, Some(key)) => {
            assert!(contains(bytes, key.seed().unwrap_or(&key.to_bytes(backend))));
            use_private(&key);
        }
        (Some(_), Some(_)) => panic!("it is both a public and a private key"),
    }
    Some(())
}

fn has_parameters(algorithm: Algorithm) -> bool {
    algorithm.tier() == Tier::Classical && algorithm.seed_len().is_none()
}

fn pem(text: &str) -> Option<()> {
    let read = |text: &str| {
        let private = accepted(PrivateKey::from_pem(text, Backend::detect()));
        (accepted(PublicKey::all_from_pem(text)), private.map(|key| key.to_der().unwrap().to_vec()))
    };
    let (public, private) = read(text);
    let resaved = format!("\u{feff}Text above\n{text}\n\n").replace('\n', "\r\n");
    assert_eq!(read(&resaved), (public.clone(), private.clone()));
    public.iter().flatten().for_each(public_round_trip);
    (public.is_some() || private.is_some()).then_some(())
}

fn jwk(text: &str) -> Option<()> {
    let public = accepted(PublicKey::from_jwk(text));
    let private = accepted(PrivateKey::from_jwk(text, Backend::detect()));
    assert!(public.is_none() || private.is_none(), "a private key passed for a public one");
    let key = public.or(private.map(|key| key.public_key(Backend::detect())))?;
    // A member that is ignored may hold what `Value` cannot, such as 1e999.
    if let Ok(given) = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
        let written: Value = serde_json::from_str(&key.to_jwk().unwrap()).unwrap();
        let is_classical = key.algorithm().tier() == Tier::Classical;
        let members: &[_] = if is_classical { &["kty"] } else { &["kty", "alg", "pub"] };
        members.iter().for_each(|name| assert_eq!(given[name], written[name]));
    }
    Some(())
}

fn public_round_trip(key: &PublicKey) {
    let read = [
        key.to_der().map(|der| PublicKey::from_der(&der)),
        key.to_pem().map(|pem| PublicKey::from_pem(&pem)),
        key.to_jwk().map(|jwk| PublicKey::from_jwk(&jwk)),
    ];
    read.iter().flatten().for_each(|again| assert_eq!(again.as_ref(), Ok(key)));
}

fn use_private(key: &PrivateKey) {
    let backend = Backend::detect();
    let held = key.precompute(backend);
    let public = held.public().public_key();
    assert_eq!(PublicKey::from_bytes(key.algorithm(), public.as_bytes()).as_ref(), Ok(public));
    if let Ok(made) = public.encapsulate(backend) {
        assert_eq!(*held.decapsulate(&made.ciphertext).unwrap(), *made.shared_secret, "{key:?}");
    } else {
        let signed = held.sign(Input::message(b""), Randomness::Hedged).unwrap();
        assert_eq!(public.verify(Input::message(b""), &signed.signature, backend), Ok(()));
    }
    if let Some(der) = key.to_der() {
        assert_eq!(*PrivateKey::from_der(&der, backend).unwrap().to_der().unwrap(), *der);
    }
}
