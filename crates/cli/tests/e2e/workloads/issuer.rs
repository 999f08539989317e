//! An OpenID Connect issuer on loopback, whose keys and health a test controls.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::api::{Rpc::CreateToken, Via::Http, with};
use crate::harness::Server;

pub(crate) const SUBJECT: &str = "repo:example/app:ref:refs/heads/main";

pub(crate) fn base64url(bytes: impl AsRef<[u8]>) -> String {
    base64_simd::URL_SAFE_NO_PAD.encode_to_string(bytes)
}

pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Health {
    #[default]
    Good,
    Down,
    Silent,
    Huge,
    Redirecting,
    Misnamed,
}

#[derive(Default)]
pub(crate) struct State {
    /// The last key signs.
    pub(crate) keys: Vec<(String, EcdsaKeyPair)>,
    pub(crate) health: Health,
    /// The path of each request so far.
    pub(crate) requests: Vec<String>,
    /// The connections that get no answer.
    ignored: Vec<TcpStream>,
}

#[derive(Clone)]
pub(crate) struct Issuer {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

impl Issuer {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Self { url, state: Arc::default() };
        issuer.add_key("first");
        let own = issuer.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|it| own.answer(it)));
        issuer
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn add_key(&self, kid: &str) {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        self.state().keys.push((kid.into(), key));
    }

    pub(crate) fn flag(&self) -> String {
        format!("--oidc-issuer {}", self.url)
    }

    /// Makes a token that may sign with every key, for the JWTs of [`Self::jwt`].
    pub(crate) async fn bind(&self, server: &Server, name: &str) {
        let oidc = self.binding(json!({"sub": "repo:example/app:*"}));
        server
            .ok(Http, CreateToken, json!({"name": name, "grants": ["sign:*"], "oidc": oidc}))
            .await;
    }

    pub(crate) fn binding(&self, claims: Value) -> Value {
        json!({"issuer": self.url, "audience": "lattisign", "claims": claims})
    }

    /// A good JWT, with these claims added or replaced.
    pub(crate) fn jwt(&self, claims: Value) -> String {
        self.jwt_with_header(json!({}), claims)
    }

    pub(crate) fn jwt_with_header(&self, header: Value, claims: Value) -> String {
        let state = self.state();
        let (kid, key) = state.keys.last().unwrap();
        let usual =
            json!({"iss": self.url, "aud": "lattisign", "sub": SUBJECT, "exp": now() + 600});
        let parts = [with(&json!({"alg": "ES256", "kid": kid}), header), with(&usual, claims)];
        let signed = parts.map(|part| base64url(part.to_string())).join(".");
        let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
        format!("{signed}.{}", base64url(signature))
    }

    fn answer(&self, mut socket: TcpStream) {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
        let mut state = self.state();
        state.requests.push(path.into());
        let jwks_uri = format!("{}/keys", self.url);
        let (status, body) = match (state.health, path) {
            (Health::Down, _) => return,
            (Health::Silent, _) => return state.ignored.push(socket),
            (Health::Redirecting, _) => ("302 Found\r\nlocation: /elsewhere", json!({})),
            (Health::Huge, "/keys") => ("200 OK", json!({"keys": [], "more": "x".repeat(1 << 20)})),
            (_, "/keys") => ("200 OK", json!({"keys": Vec::from_iter(state.keys.iter().map(jwk))})),
            (Health::Misnamed, _) => ("200 OK", json!({"issuer": "other", "jwks_uri": jwks_uri})),
            _ => ("200 OK", json!({"issuer": self.url, "jwks_uri": jwks_uri})),
        };
        drop(state);
        let body = body.to_string();
        let reply = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        // The server hangs up on a reply that is too long.
        let _ = socket.write_all(reply.as_bytes());
    }
}

fn jwk((kid, key): &(String, EcdsaKeyPair)) -> Value {
    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    json!({"kty": "EC", "crv": "P-256", "kid": kid, "x": base64url(x), "y": base64url(y)})
}
