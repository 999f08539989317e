//! Makes the same call, written as JSON, over either transport.

use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use lattisign_proto::json;
use lattisign_proto::v1::access_service_client::AccessServiceClient;
use lattisign_proto::v1::kem_service_client::KemServiceClient;
use lattisign_proto::v1::key_service_client::KeyServiceClient;
use lattisign_proto::v1::signing_service_client::SigningServiceClient;
use serde_json::{Value, json};
use tonic::transport::Channel;

use crate::harness::{Server, assert_mentions};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Via {
    Grpc,
    Http,
}

impl Via {
    pub(crate) fn other(self) -> Self {
        BOTH[1 - self as usize]
    }
}

pub(crate) const BOTH: [Via; 2] = [Via::Grpc, Via::Http];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rpc {
    Sign,
    Verify,
    SignBatch,
    VerifyBatch,
    SignJwt,
    VerifyJwt,
    Encapsulate,
    Decapsulate,
    CreateKey,
    ListKeys,
    GetKey,
    GetPublicKey,
    GetBundle,
    RotateKey,
    UpdateKey,
    DisableKey,
    EnableKey,
    DestroyKey,
    CancelDestruction,
    ExportKey,
    GetJwks,
    CreateCsr,
    CreateCertificate,
    SetCertificate,
    IssueCertificate,
    RevokeCertificate,
    GetCrl,
    ListAlgorithms,
    CreateToken,
    ListTokens,
    RevokeToken,
    WhoAmI,
}

/// Each error code, with its HTTP status and its gRPC code.
const CODES: [(&str, u16, tonic::Code); 11] = [
    ("FAILED_PRECONDITION", 400, tonic::Code::FailedPrecondition),
    ("PERMISSION_DENIED", 403, tonic::Code::PermissionDenied),
    ("INTERNAL", 500, tonic::Code::Internal),
    ("INVALID_ARGUMENT", 400, tonic::Code::InvalidArgument),
    ("UNAUTHENTICATED", 401, tonic::Code::Unauthenticated),
    ("NOT_FOUND", 404, tonic::Code::NotFound),
    ("ALREADY_EXISTS", 409, tonic::Code::AlreadyExists),
    ("OUT_OF_RANGE", 413, tonic::Code::OutOfRange),
    ("RESOURCE_EXHAUSTED", 429, tonic::Code::ResourceExhausted),
    ("UNAVAILABLE", 503, tonic::Code::Unavailable),
    ("DEADLINE_EXCEEDED", 504, tonic::Code::DeadlineExceeded),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

impl Failure {
    #[track_caller]
    pub(crate) fn assert(&self, code: &str, cause: &str) {
        assert_eq!(self.code, code, "{}", self.message);
        assert_mentions(&self.message, cause);
    }
}

impl From<tonic::Status> for Failure {
    fn from(status: tonic::Status) -> Self {
        let known = CODES.iter().find(|(.., code)| *code == status.code());
        Self {
            code: known.unwrap_or_else(|| panic!("{status}")).0,
            message: status.message().into(),
        }
    }
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Reply {
    /// Returns the body or the error. It checks that an error has the right shape, status and
    /// headers.
    pub(crate) fn outcome(&self) -> Result<Value, Failure> {
        if self.headers["content-type"] == "application/x-pem-file" && self.status == 200 {
            return Ok(json!({"pem": self.body}));
        }
        assert_eq!(self.headers["content-type"], "application/json");
        let body: Value = serde_json::from_str(&self.body).unwrap();
        if self.status == 200 {
            return Ok(body);
        }
        let &(code, status, _) =
            CODES.iter().find(|(name, ..)| body["error"]["code"] == *name).expect(&self.body);
        assert_eq!(self.status, status);
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
        Err(Failure { code, message: body["error"]["message"].as_str().unwrap().into() })
    }
}

pub(crate) fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64_simd::STANDARD.encode_to_string(bytes)
}

pub(crate) fn bytes(text: &Value) -> Vec<u8> {
    base64_simd::STANDARD.decode_to_vec(text.as_str().unwrap()).unwrap()
}

/// The records of an audit log, without its checkpoints, which may come at any moment.
pub(crate) fn audit_events(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let events = whole.filter(|line| !line.contains(r#""proof":"#) || line.contains("audit.stop"));
    events.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The reply to a valid signature.
pub(crate) fn valid(version: impl Into<Value>, algorithm: &str) -> Value {
    json!({"valid": true, "version": version.into(), "algorithm": algorithm})
}

pub(crate) fn invalid() -> Value {
    json!({"valid": false, "version": 0, "algorithm": ""})
}

/// Returns `base` with the fields of `more` added or replaced.
pub(crate) fn with(base: &Value, more: Value) -> Value {
    let mut fields = base.as_object().unwrap().clone();
    fields.extend(more.as_object().unwrap().clone());
    fields.into()
}

impl Server {
    pub(crate) async fn ok(&self, via: Via, rpc: Rpc, request: Value) -> Value {
        self.call(via, rpc, request).await.unwrap_or_else(|why| panic!("{via:?} {rpc:?}: {why:?}"))
    }

    pub(crate) async fn refused(&self, via: Via, rpc: Rpc, request: Value) -> Failure {
        let outcome = self.call(via, rpc, request.clone()).await;
        outcome
            .err()
            .unwrap_or_else(|| panic!("{via:?} {rpc:?} accepted {:.200}", request.to_string()))
    }

    pub(crate) async fn call(&self, via: Via, rpc: Rpc, request: Value) -> Result<Value, Failure> {
        match via {
            Via::Grpc => self.call_grpc(rpc, request).await,
            Via::Http => self.call_http(rpc, request).await,
        }
    }

    async fn call_http(&self, rpc: Rpc, mut request: Value) -> Result<Value, Failure> {
        let fields = request.as_object_mut().unwrap();
        let key = fields.remove("key").map(|key| format!("/keys/{}", key.as_str().unwrap()));
        let key = key.unwrap_or_default();
        let (method, path) = match rpc {
            Rpc::Sign => ("POST", format!("/v1{key}/sign")),
            Rpc::Verify => ("POST", format!("/v1{key}/verify")),
            Rpc::SignBatch => ("POST", "/v1/sign-batch".into()),
            Rpc::VerifyBatch => ("POST", "/v1/verify-batch".into()),
            Rpc::SignJwt => ("POST", format!("/v1{key}/jwt")),
            Rpc::VerifyJwt => ("POST", format!("/v1{key}/jwt/verify")),
            Rpc::Encapsulate => ("POST", format!("/v1{key}/encapsulate")),
            Rpc::Decapsulate => ("POST", format!("/v1{key}/decapsulate")),
            Rpc::GetJwks if key.is_empty() => ("GET", "/.well-known/jwks.json".into()),
            Rpc::GetJwks => ("GET", format!("/v1{key}/jwks.json")),
            Rpc::CreateCsr => ("POST", format!("/v1{key}/csr")),
            Rpc::CreateCertificate => ("POST", format!("/v1{key}/certificate")),
            Rpc::SetCertificate => ("POST", format!("/v1{key}/set-certificate")),
            Rpc::IssueCertificate => ("POST", format!("/v1{key}/issue")),
            Rpc::RevokeCertificate => ("POST", format!("/v1{key}/revoke-certificate")),
            Rpc::GetCrl => ("GET", format!("/v1{key}/crl.pem")),
            Rpc::ListAlgorithms => ("GET", "/v1/algorithms".into()),
            Rpc::CreateKey => ("POST", "/v1/keys".into()),
            Rpc::ListKeys => ("GET", "/v1/keys".into()),
            Rpc::GetKey => ("GET", format!("/v1{key}")),
            Rpc::GetPublicKey => ("GET", format!("/v1{key}/public-key")),
            Rpc::GetBundle => ("GET", format!("/v1{key}/bundle.pem")),
            Rpc::RotateKey => ("POST", format!("/v1{key}/rotate")),
            Rpc::UpdateKey => ("POST", format!("/v1{key}/update")),
            Rpc::DisableKey => ("POST", format!("/v1{key}/disable")),
            Rpc::EnableKey => ("POST", format!("/v1{key}/enable")),
            Rpc::DestroyKey => ("POST", format!("/v1{key}/destroy")),
            Rpc::CancelDestruction => ("POST", format!("/v1{key}/cancel-destruction")),
            Rpc::ExportKey => ("POST", format!("/v1{key}/export")),
            Rpc::CreateToken => ("POST", "/v1/tokens".into()),
            Rpc::ListTokens => ("GET", "/v1/tokens".into()),
            Rpc::WhoAmI => ("GET", "/v1/whoami".into()),
            Rpc::RevokeToken => {
                let name = fields.remove("name").unwrap();
                ("POST", format!("/v1/tokens/{}/revoke", name.as_str().unwrap()))
            }
        };
        if method == "POST" {
            return self.http(method, &path, &request.to_string()).await.outcome();
        }
        let query = fields.iter().map(|(name, value)| format!("{name}={value}").replace('"', ""));
        let path = format!("{path}?{}", query.collect::<Vec<_>>().join("&"));
        self.http(method, &path, "").await.outcome()
    }

    async fn call_grpc(&self, rpc: Rpc, request: Value) -> Result<Value, Failure> {
        let (mut signing, mut keys) = (self.signing(), KeyServiceClient::new(self.channel()));
        let mut access = AccessServiceClient::new(self.channel());
        let mut kem = KemServiceClient::new(self.channel());
        macro_rules! call {
            ($client:ident.$method:ident) => {{
                let message = serde_json::from_value(request).unwrap();
                json::to_vec($client.$method(self.authorized(message)).await?.get_ref())
            }};
        }
        let reply = match rpc {
            Rpc::Sign => call!(signing.sign),
            Rpc::Verify => call!(signing.verify),
            Rpc::SignBatch => call!(signing.sign_batch),
            Rpc::VerifyBatch => call!(signing.verify_batch),
            Rpc::SignJwt => call!(signing.sign_jwt),
            Rpc::VerifyJwt => call!(signing.verify_jwt),
            Rpc::Encapsulate => call!(kem.encapsulate),
            Rpc::Decapsulate => call!(kem.decapsulate),
            Rpc::GetJwks => call!(keys.get_jwks),
            Rpc::CreateCsr => call!(keys.create_csr),
            Rpc::CreateCertificate => call!(keys.create_certificate),
            Rpc::SetCertificate => call!(keys.set_certificate),
            Rpc::IssueCertificate => call!(keys.issue_certificate),
            Rpc::RevokeCertificate => call!(keys.revoke_certificate),
            Rpc::GetCrl => call!(keys.get_crl),
            Rpc::ListAlgorithms => call!(keys.list_algorithms),
            Rpc::CreateKey => call!(keys.create_key),
            Rpc::ListKeys => call!(keys.list_keys),
            Rpc::GetKey => call!(keys.get_key),
            Rpc::GetPublicKey => call!(keys.get_public_key),
            Rpc::GetBundle => call!(keys.get_bundle),
            Rpc::RotateKey => call!(keys.rotate_key),
            Rpc::UpdateKey => call!(keys.update_key),
            Rpc::DisableKey => call!(keys.disable_key),
            Rpc::EnableKey => call!(keys.enable_key),
            Rpc::DestroyKey => call!(keys.destroy_key),
            Rpc::CancelDestruction => call!(keys.cancel_destruction),
            Rpc::ExportKey => call!(keys.export_key),
            Rpc::CreateToken => call!(access.create_token),
            Rpc::ListTokens => call!(access.list_tokens),
            Rpc::RevokeToken => call!(access.revoke_token),
            Rpc::WhoAmI => call!(access.who_am_i),
        };
        Ok(serde_json::from_slice(&reply).unwrap())
    }

    /// Makes a token with these fields, and returns its text.
    pub(crate) async fn new_token(&self, name: &str, fields: Value) -> String {
        let created = self.ok(Via::Grpc, Rpc::CreateToken, with(&fields, json!({"name": name})));
        created.await["token"].as_str().unwrap().into()
    }

    /// Signs the empty message, and returns the request that verifies it, with the version.
    pub(crate) async fn sign(&self, key: &str) -> (Value, Value) {
        let request = json!({"key": key, "message": ""});
        let signed = self.ok(Via::Grpc, Rpc::Sign, request.clone()).await;
        (with(&request, json!({"signature": signed["signature"]})), signed["version"].clone())
    }

    pub(crate) async fn can_sign(&self, key: &str) -> bool {
        self.call(Via::Http, Rpc::Sign, json!({"key": key, "message": ""})).await.is_ok()
    }

    /// Returns the last audit line of a server that runs with `--audit-log audit`.
    pub(crate) fn last_audited(&self) -> Value {
        audit_events(&self.home.read("audit")).pop().unwrap()
    }

    pub(crate) async fn is_ready(&self) -> bool {
        self.http("GET", "/readyz", "").await.status == 200
    }

    pub(crate) fn channel(&self) -> Channel {
        Channel::from_shared(format!("http://{}", self.address)).unwrap().connect_lazy()
    }

    pub(crate) fn signing(&self) -> SigningServiceClient<Channel> {
        SigningServiceClient::new(self.channel())
    }

    pub(crate) fn authorized<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        for (name, value) in self.all_headers() {
            request.metadata_mut().insert(name, value.parse().unwrap());
        }
        request
    }

    fn all_headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let token = self.token.iter().map(|token| ("authorization", format!("Bearer {token}")));
        token.chain(self.headers.iter().cloned())
    }

    pub(crate) async fn http(&self, method: &str, path: &str, body: &str) -> Reply {
        self.http_at(&self.address, method, path, body).await
    }

    pub(crate) async fn http_at(
        &self,
        address: &str,
        method: &str,
        path: &str,
        body: &str,
    ) -> Reply {
        let stream = TokioIo::new(tokio::net::TcpStream::connect(address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        let mut request = Request::builder().method(method).uri(path).header("host", address);
        for (name, value) in self.all_headers() {
            request = request.header(name, value);
        }
        let response = sender.send_request(request.body(body.to_owned()).unwrap()).await.unwrap();
        let (parts, body) = response.into_parts();
        let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        Reply { status: parts.status.as_u16(), headers: parts.headers, body }
    }

    /// Sums the series called `name` that have all these label values. At least one must exist.
    pub(crate) async fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let address = self.started["ops_address"].as_str().unwrap();
        let page = self.http_at(address, "GET", "/metrics", "").await.body;
        let values = page.lines().filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let has = |label: &&str| series.contains(&format!("\"{label}\""));
            (series.split('{').next()? == name && labels.iter().all(has))
                .then(|| value.parse().unwrap())
        });
        values.reduce(|a: f64, b| a + b).unwrap_or_else(|| panic!("no series {name} {labels:?}"))
    }
}
