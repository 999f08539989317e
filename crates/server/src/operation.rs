//! The table of operations: every call of the API, its routes, and the rules that are known before
//! its body is read.

use crate::error::Code;

/// Passes every row of the table to the macro `$user`. This file makes [`Operation`] from the
/// rows, and `api/dispatch.rs` makes the `match` that calls each handler.
///
/// A row has the operation and its name in metrics and the audit log. A unary call then has its
/// request message, the field that an HTTP path fills, and its handler, a method of `Service`.
/// Last come the [`Rules`] that differ from the defaults.
macro_rules! operation_table {
    ($user:ident) => {
        $user! {
            Sign "sign" (SignRequest.key => run) {
                grpc: SIGNING, http: &[post("/v1/keys/{key}/sign")], transit: true, kms: true,
                body: BodyLimit::Message,
            }
            Verify "verify" (VerifyRequest.key => run) {
                grpc: SIGNING, transit: true, kms: true, anonymous: true, body: BodyLimit::Message,
                http: &[post("/v1/keys/{key}/verify"), post("/v1/verify").id("VerifyWithPublicKey")],
            }
            SignBatch "sign_batch" (SignBatchRequest => sign_batch) {
                grpc: SIGNING, http: &[post("/v1/sign-batch")], transit: true,
                body: BodyLimit::Batch, errors: &[],
            }
            VerifyBatch "verify_batch" (VerifyBatchRequest => verify_batch) {
                grpc: SIGNING, http: &[post("/v1/verify-batch")], transit: true,
                body: BodyLimit::Batch, errors: &[],
            }
            SignStream "sign_stream" { grpc: SIGNING, body: BodyLimit::Message, stream: true, }
            VerifyStream "verify_stream" { grpc: SIGNING, body: BodyLimit::Message, stream: true, }
            SignJwt "sign_jwt" (SignJwtRequest.key => run) {
                grpc: SIGNING, http: &[post("/v1/keys/{key}/jwt")],
            }
            VerifyJwt "verify_jwt" (VerifyJwtRequest.key => run) {
                grpc: SIGNING, http: &[post("/v1/keys/{key}/jwt/verify")], anonymous: true,
                body: BodyLimit::Long,
            }
            Encapsulate "encapsulate" (EncapsulateRequest.key => run) {
                grpc: KEM, http: &[post("/v1/keys/{key}/encapsulate")], anonymous: true,
                secret_reply: true,
            }
            Decapsulate "decapsulate" (DecapsulateRequest.key => run) {
                grpc: KEM, http: &[post("/v1/keys/{key}/decapsulate")], secret_reply: true,
            }
            CreateKey "create_key" (CreateKeyRequest => create_key) {
                grpc: KEYS, http: &[post("/v1/keys")], transit: true, errors: CREATION_ERRORS,
            }
            ListKeys "list_keys" (ListKeysRequest => list_keys) {
                grpc: KEYS, http: &[get("/v1/keys")], transit: true, kms: true, errors: &[],
            }
            GetKey "get_key" (GetKeyRequest.key => get_key) {
                grpc: KEYS, http: &[get("/v1/keys/{key}")], transit: true, kms: true, anonymous: true,
            }
            GetPublicKey "get_public_key" (GetPublicKeyRequest.key => run) {
                grpc: KEYS, http: &[get("/v1/keys/{key}/public-key")], transit: true,
                kms: true, anonymous: true,
            }
            GetBundle "get_bundle" (GetBundleRequest.key => get_bundle) {
                grpc: KEYS, http: &[get("/v1/keys/{key}/bundle.pem")], anonymous: true,
                charges_reply: true,
            }
            RotateKey "rotate_key" (RotateKeyRequest.key => rotate_key) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/rotate")], transit: true,
            }
            UpdateKey "update_key" (UpdateKeyRequest.key => update_key) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/update")], transit: true,
            }
            DisableKey "disable_key" (DisableKeyRequest.key => disable_key) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/disable")],
            }
            EnableKey "enable_key" (EnableKeyRequest.key => enable_key) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/enable")],
            }
            DestroyKey "destroy_key" (DestroyKeyRequest.key => destroy_key) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/destroy")], transit: true,
            }
            CancelDestruction "cancel_destruction"
                (CancelDestructionRequest.key => cancel_destruction) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/cancel-destruction")],
            }
            ExportKey "export_key" (ExportKeyRequest.key => run) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/export")], secret_reply: true,
            }
            GetJwks "get_jwks" (GetJwksRequest.key => get_jwks) {
                grpc: KEYS, anonymous: true, charges_reply: true,
                http: &[get("/v1/keys/{key}/jwks.json"), get(SHARED_JWKS).id("GetPublishedJwks")],
            }
            CreateCsr "create_csr" (CreateCsrRequest.key => run) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/csr")],
            }
            CreateCertificate "create_certificate" (CreateCertificateRequest.key => run) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/certificate")],
            }
            SetCertificate "set_certificate" (SetCertificateRequest.key => set_certificate) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/set-certificate")], body: BodyLimit::Long,
            }
            IssueCertificate "issue_certificate" (IssueCertificateRequest.key => issue_certificate) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/issue")], body: BodyLimit::Long,
            }
            RevokeCertificate "revoke_certificate"
                (RevokeCertificateRequest.key => revoke_certificate) {
                grpc: KEYS, http: &[post("/v1/keys/{key}/revoke-certificate")],
            }
            GetCrl "get_crl" (GetCrlRequest.key => get_crl) {
                grpc: KEYS, http: &[get("/v1/keys/{key}/crl.pem")], anonymous: true,
                charges_reply: true,
            }
            ListAlgorithms "list_algorithms" (ListAlgorithmsRequest => list_algorithms) {
                grpc: KEYS, http: &[get("/v1/algorithms")], errors: &[],
            }
            CreateToken "create_token" (CreateTokenRequest => create_token) {
                grpc: ACCESS, http: &[post("/v1/tokens")], errors: CREATION_ERRORS,
                secret_reply: true,
            }
            ListTokens "list_tokens" (ListTokensRequest => list_tokens) {
                grpc: ACCESS, http: &[get("/v1/tokens")], errors: &[Code::PermissionDenied],
            }
            RevokeToken "revoke_token" (RevokeTokenRequest.name => revoke_token) {
                grpc: ACCESS, http: &[post("/v1/tokens/{name}/revoke")], transit: true,
            }
            WhoAmI "whoami" (WhoAmIRequest => who_am_i) {
                grpc: ACCESS, http: &[get("/v1/whoami")], errors: &[],
            }
            JwtLogin "jwt_login" { transit: true, ignores_credentials: true, }
            KubernetesLogin "kubernetes_login" { transit: true, ignores_credentials: true, }
            LookUpToken "look_up_token" { transit: true, }
            GetWrappingKey "get_wrapping_key" { transit: true, }
            GetOpenApi "get_openapi" {
                http: &[get("/openapi.json")], anonymous: true, charges_reply: true, errors: &[],
            }
            GetPage "get_page" {
                http: &[get("/"), get("/ui"), get("/ui/"), get("/ui/{file}")],
                ignores_credentials: true, charges_reply: true, errors: &[Code::NotFound],
            }
            Reflect "reflect" { grpc: Some("grpc.reflection"), anonymous: true, errors: &[], }
        }
    };
}
pub(crate) use operation_table;

pub(crate) const SHARED_JWKS: &str = "/.well-known/jwks.json";

const SIGNING: Option<&str> = Some("lattisign.v1.SigningService");
const KEM: Option<&str> = Some("lattisign.v1.KemService");
const KEYS: Option<&str> = Some("lattisign.v1.KeyService");
const ACCESS: Option<&str> = Some("lattisign.v1.AccessService");

const LOOKUP_ERRORS: &[Code] = &[Code::PermissionDenied, Code::FailedPrecondition, Code::NotFound];
const CREATION_ERRORS: &[Code] =
    &[Code::PermissionDenied, Code::FailedPrecondition, Code::AlreadyExists];

pub(crate) struct Rules {
    /// The gRPC service that has the call. The method has the operation's name.
    grpc: Option<&'static str>,
    pub(crate) http: &'static [HttpRoute],
    /// Whether Transit offers the call. Its paths are in `api/transit/route.rs`.
    transit: bool,
    /// Whether AWS KMS's API offers the call. Its actions are in `api/kms/mod.rs`.
    kms: bool,
    /// Whether a caller without a token is admitted. The key must still be published.
    pub(crate) anonymous: bool,
    /// Whether the headers' credentials do not count: a login has its own in the body, and the
    /// console must load before anyone can sign in.
    pub(crate) ignores_credentials: bool,
    body: BodyLimit,
    /// Whether each message is counted as a call, in place of the stream itself.
    pub(crate) stream: bool,
    /// Which of the errors that concern a stored key or token the call can end in.
    errors: &'static [Code],
    /// Whether the encoded reply is wiped once it has been sent.
    pub(crate) secret_reply: bool,
    /// Whether the reply's size counts against the rate, because a tiny request gets a large reply.
    pub(crate) charges_reply: bool,
}

const DEFAULT_RULES: Rules = Rules {
    grpc: None,
    http: &[],
    transit: false,
    kms: false,
    anonymous: false,
    ignores_credentials: false,
    body: BodyLimit::Small,
    stream: false,
    errors: LOOKUP_ERRORS,
    secret_reply: false,
    charges_reply: false,
};

enum BodyLimit {
    Small,
    Long,
    Message,
    Batch,
}

#[derive(Clone, Copy)]
pub(crate) struct HttpRoute {
    pub(crate) method: &'static str,
    pub(crate) path: &'static str,
    /// The id in the OpenAPI document, if it is not the operation's name.
    pub(crate) id: Option<&'static str>,
}

const fn get(path: &'static str) -> HttpRoute {
    HttpRoute { method: "GET", path, id: None }
}

const fn post(path: &'static str) -> HttpRoute {
    HttpRoute { method: "POST", path, id: None }
}

impl HttpRoute {
    const fn id(self, id: &'static str) -> Self {
        Self { id: Some(id), ..self }
    }
}

macro_rules! define_operations {
    ($($operation:ident $name:literal $(($($handler:tt)+))? { $($rules:tt)* })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operation { $($operation),+ }

        impl Operation {
            pub(crate) const ALL: &[Self] = &[$(Self::$operation),+];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$operation => $name),+ }
            }

            pub(crate) fn rpc_name(self) -> &'static str {
                match self { $(Self::$operation => stringify!($operation)),+ }
            }

            pub(crate) fn rules(self) -> &'static Rules {
                match self { $(Self::$operation => &const { Rules { $($rules)* ..DEFAULT_RULES } }),+ }
            }
        }
    };
}

operation_table!(define_operations);

impl Operation {
    pub(crate) fn from_grpc_path(path: &str) -> Option<Self> {
        let (service, method) = path.strip_prefix('/')?.split_once('/')?;
        let mut all = Self::ALL.iter().copied();
        all.find(|operation| {
            operation.rpc_name() == method && operation.rules().grpc == Some(service)
        })
    }

    pub(crate) fn is_batch(self) -> bool {
        matches!(self.rules().body, BodyLimit::Batch)
    }

    /// The limit on a body, or on one message of a stream.
    pub(crate) fn max_body_bytes(self, max_message_bytes: usize) -> usize {
        const OTHER_FIELDS: usize = 64 << 10;
        // In JSON, 512 signatures with their public keys take at most 5.2 MB.
        const BATCH_FIELDS: usize = 8 << 20;
        let base64_message = max_message_bytes.div_ceil(3).saturating_mul(4);
        match self.rules().body {
            BodyLimit::Small => OTHER_FIELDS,
            // The token made from the longest claims must fit, and so must a chain of certificates.
            BodyLimit::Long => 2 * OTHER_FIELDS,
            BodyLimit::Message => base64_message.saturating_add(OTHER_FIELDS),
            BodyLimit::Batch => base64_message.saturating_add(BATCH_FIELDS),
        }
    }

    /// Decides which metric series exist from the start, and which errors OpenAPI lists.
    pub(crate) fn can_end_in(self, transport: Transport, code: Code) -> bool {
        let rules = self.rules();
        let is_offered = match transport {
            Transport::Grpc => rules.grpc.is_some(),
            Transport::Http => !rules.http.is_empty(),
            Transport::Transit => rules.transit,
            Transport::Kms => rules.kms,
        };
        is_offered
            && match code {
                Code::Unimplemented => transport != Transport::Http,
                Code::AlreadyExists => rules.errors.contains(&code),
                // In Transit, a problem with the key fails a whole batch.
                _ if LOOKUP_ERRORS.contains(&code) => {
                    transport == Transport::Transit || rules.errors.contains(&code)
                }
                _ => true,
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Grpc,
    Http,
    Transit,
    Kms,
}

impl Transport {
    pub(crate) const ALL: [Self; 4] = [Self::Grpc, Self::Http, Self::Transit, Self::Kms];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Grpc => "grpc",
            Self::Http => "http",
            Self::Transit => "transit",
            Self::Kms => "kms",
        }
    }
}
