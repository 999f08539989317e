//! What a certificate authority reads: requests, its own chain, name constraints and serial numbers.
//!
//! The input is a choice, and then a script of edits or some text.

use lattisign_core::{Backend, Input, PrivateKey, PublicKey, Randomness};
use lattisign_server::fuzzing;
use serde_json::json;
use x509_cert::der::{Any, Decode, Encode, Tag};
use x509_cert::{Certificate, request::CertReq};

use crate::Target;
use crate::input::{NO_EDIT, der_of, edited, tagged};
use crate::live::{Live, SEED};

const REQUEST: u8 = 0;
/// The request is signed again after the edits, so that they reach what follows its signature's check.
const SIGNED_REQUEST: u8 = 1;
const CHAIN: u8 = 2;
const CONSTRAINTS: u8 = 3;
const SERIAL: u8 = 4;

/// An authority with name constraints, and a request. Ed25519 keeps both short.
pub struct Certificates {
    key: PrivateKey,
    public: PublicKey,
    certificate: Vec<u8>,
    request: Vec<u8>,
}

impl Default for Certificates {
    fn default() -> Self {
        let mut live = Live::start();
        let seed = base64_simd::STANDARD.encode_to_string(SEED);
        let key = json!({"name": "ca", "purpose": "ca", "algorithm": "Ed25519", "seed": seed});
        live.administer("/v1/keys", &key.to_string());
        let mut pem = |path: &str, body: serde_json::Value| {
            live.administer(&format!("/v1/keys/ca/{path}"), &body.to_string())["pem"].take()
        };
        let root = pem("certificate", json!({}));
        pem("set-certificate", json!({"pem": root}));
        let permitted = ["dns:a.org", "ip:10.0.0.0/8", "email:a.org", "uri:.a.org"];
        let own = pem("csr", json!({"subject": "CN=below"}));
        let order = json!({"csr_pem": own, "profile": "ca", "path_length": 1, "permitted_names": permitted});
        let certificate = pem("issue", order);
        let sans = ["dns:*.a.org", "ip:10.0.0.1", "email:x@a.org", "spiffe://x.a.org/y"];
        let request = pem("csr", json!({"subject": "CN=x+OU=y,C=DE", "sans": sans}));
        let [certificate, request] =
            [certificate, request].map(|pem| der_of(pem.as_str().unwrap()));
        let key = PrivateKey::from_seed("Ed25519".parse().unwrap(), &SEED).unwrap();
        Self { public: key.public_key(Backend::detect()), key, certificate, request }
    }
}

impl Target for Certificates {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let texts = [
            tagged(&[CONSTRAINTS], "dns:.a.org ip:fd00::/8 uri:a"),
            tagged(&[SERIAL], "serial=0A:1b"),
        ];
        [REQUEST, SIGNED_REQUEST, CHAIN]
            .map(|choice| tagged(&[choice], NO_EDIT))
            .into_iter()
            .chain(texts)
            .collect()
    }

    fn check(&mut self, input: &[u8]) -> Option<()> {
        let (choice, rest) = input.split_first()?;
        let original = CertReq::from_der(&self.request).unwrap();
        match choice % 5 {
            REQUEST => {
                let issued = self.issue(&self.certificate, &edited(&self.request, rest), &[])?;
                assert_eq!(*issued.tbs_certificate().subject(), original.info.subject);
                assert_eq!(
                    *issued.tbs_certificate().subject_public_key_info(),
                    original.info.public_key
                );
            }
            SIGNED_REQUEST => {
                let info = edited(&original.info.to_der().unwrap(), rest);
                let signed =
                    self.key.sign(Input::message(&info), Randomness::Hedged, Backend::detect());
                let signature = Any::new(Tag::BitString, tagged(&[0], signed.unwrap().signature));
                let fields = [
                    info,
                    original.algorithm.to_der().unwrap(),
                    signature.unwrap().to_der().unwrap(),
                ];
                let request = Any::new(Tag::Sequence, fields.concat()).unwrap().to_der().unwrap();
                let issued = self.issue(&self.certificate, &request, &[])?.to_der().unwrap();
                let names = fuzzing::client_names(&issued).unwrap();
                assert!(
                    names.iter().all(|name| name.to_lowercase().contains("a.org")),
                    "{names:?}"
                );
            }
            CHAIN => _ = self.issue(&edited(&self.certificate, rest), &self.request, &[])?,
            CONSTRAINTS => {
                let names: Vec<_> =
                    str::from_utf8(rest).ok()?.split(' ').map(String::from).collect();
                self.issue(&self.certificate, &self.request, &names)?;
            }
            _ => {
                let stored = fuzzing::serial(str::from_utf8(rest).ok()?)?;
                assert_eq!(fuzzing::serial(&stored), Some(stored));
            }
        }
        Some(())
    }
}

impl Certificates {
    fn issue(&self, chain: &[u8], request: &[u8], constraints: &[String]) -> Option<Certificate> {
        let pem = |label, der: &[u8]| pem::encode(&pem::Pem::new(label, der));
        let (chain, request) = (pem("CERTIFICATE", chain), pem("CERTIFICATE REQUEST", request));
        let issued = fuzzing::issue(&self.public, &chain, &request, constraints)?;
        Some(Certificate::from_der(&der_of(&issued)).unwrap())
    }
}
