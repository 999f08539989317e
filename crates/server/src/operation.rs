//! The calls of the API, and the rules that hold before a body is read.

macro_rules! operations {
    ($($operation:ident $name:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operation { $($operation),+ }

        impl Operation {
            pub(crate) const ALL: &[Self] = &[$(Self::$operation),+];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$operation => $name),+ }
            }
        }
    };
}

operations! {
    Sign "sign",
    Verify "verify",
    SignBatch "sign_batch",
    VerifyBatch "verify_batch",
    SignStream "sign_stream",
    VerifyStream "verify_stream",
    SignJwt "sign_jwt",
    VerifyJwt "verify_jwt",
    Encapsulate "encapsulate",
    Decapsulate "decapsulate",
    CreateKey "create_key",
    ListKeys "list_keys",
    GetKey "get_key",
    GetPublicKey "get_public_key",
    RotateKey "rotate_key",
    UpdateKey "update_key",
    DisableKey "disable_key",
    EnableKey "enable_key",
    DestroyKey "destroy_key",
    CancelDestruction "cancel_destruction",
    ExportKey "export_key",
    GetJwks "get_jwks",
    CreateCsr "create_csr",
    CreateCertificate "create_certificate",
    ListAlgorithms "list_algorithms",
    CreateToken "create_token",
    ListTokens "list_tokens",
    RevokeToken "revoke_token",
    LookUpToken "look_up_token",
    GetOpenApi "get_openapi",
    Reflect "reflect",
}

impl Operation {
    /// Whether a caller without a token gets as far as the check of the key.
    pub(crate) fn admits_anonymous(self) -> bool {
        use Operation::*;
        matches!(self, GetOpenApi | Reflect)
            || matches!(self, Verify | VerifyJwt | Encapsulate | GetKey | GetPublicKey | GetJwks)
    }

    /// Whether a full queue is known, from the headers alone, to refuse it.
    pub(crate) fn is_single_signing(self) -> bool {
        matches!(self, Self::Sign | Self::SignJwt)
    }

    pub(crate) fn reply_is_secret(self) -> bool {
        use Operation::*;
        matches!(self, Encapsulate | Decapsulate | ExportKey | CreateToken)
    }

    /// The longest body, or message of a stream.
    pub(crate) fn max_body_bytes(self, max_message_bytes: usize) -> usize {
        const OTHER_FIELDS: usize = 64 << 10;
        // 512 signatures with their public keys take 5.2 MB at most, in JSON.
        const BATCH_FIELDS: usize = 8 << 20;
        let base64_message = max_message_bytes.div_ceil(3).saturating_mul(4);
        match self {
            Self::Sign | Self::Verify | Self::SignStream | Self::VerifyStream => {
                base64_message.saturating_add(OTHER_FIELDS)
            }
            Self::SignBatch | Self::VerifyBatch => base64_message.saturating_add(BATCH_FIELDS),
            // Room for the token of the longest claims.
            Self::VerifyJwt => 2 * OTHER_FIELDS,
            _ => OTHER_FIELDS,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Grpc,
    Http,
    Transit,
}

impl Transport {
    pub(crate) const ALL: [Self; 3] = [Self::Grpc, Self::Http, Self::Transit];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Grpc => "grpc",
            Self::Http => "http",
            Self::Transit => "transit",
        }
    }

    pub(crate) fn offers(self, operation: Operation) -> bool {
        use Operation::*;
        match operation {
            Sign | Verify | SignBatch | VerifyBatch | CreateKey | ListKeys | GetKey
            | GetPublicKey | RotateKey | UpdateKey | DestroyKey => true,
            SignStream | VerifyStream | Reflect => self == Self::Grpc,
            LookUpToken => self == Self::Transit,
            GetOpenApi => self == Self::Http,
            _ => self != Self::Transit,
        }
    }
}
