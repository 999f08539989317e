//! The unary RPCs of the API, by their request messages.

use lattisign_proto::v1;

/// The request of a unary RPC, for [`Client::call`](crate::Client::call). Only this crate
/// implements it.
pub trait Request: prost::Message + sealed::Rpc {
    /// The message that the server replies with.
    type Reply: prost::Message + Default;
}

pub(crate) mod sealed {
    /// What the client needs to know of an RPC.
    pub trait Rpc {
        const PATH: &'static str;
        const EFFECT: Effect;
    }

    /// Whether an RPC may be repeated after it may have been served.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Effect {
        /// It leaves the store as it is.
        Repeatable,
        /// It changes a key or a token, or issues a certificate.
        Change,
    }
}

macro_rules! rpcs {
    ($($service:ident { $($method:ident($request:ident) -> $reply:ident, $effect:ident;)+ })+) => {
        $($(
            impl Request for v1::$request {
                type Reply = v1::$reply;
            }

            impl sealed::Rpc for v1::$request {
                const PATH: &'static str =
                    concat!("/lattisign.v1.", stringify!($service), "/", stringify!($method));
                const EFFECT: sealed::Effect = sealed::Effect::$effect;
            }
        )+)+

        #[cfg(test)]
        const ALL: &[[&str; 4]] = &[$($([
            stringify!($service), stringify!($method), stringify!($request), stringify!($reply),
        ],)+)+];
    };
}

rpcs! {
    AccessService {
        CreateToken(CreateTokenRequest) -> CreateTokenResponse, Change;
        ListTokens(ListTokensRequest) -> ListTokensResponse, Repeatable;
        RevokeToken(RevokeTokenRequest) -> Token, Change;
        WhoAmI(WhoAmIRequest) -> Token, Repeatable;
    }
    KemService {
        Encapsulate(EncapsulateRequest) -> EncapsulateResponse, Repeatable;
        Decapsulate(DecapsulateRequest) -> DecapsulateResponse, Repeatable;
    }
    KeyService {
        CreateKey(CreateKeyRequest) -> Key, Change;
        ListKeys(ListKeysRequest) -> ListKeysResponse, Repeatable;
        GetKey(GetKeyRequest) -> Key, Repeatable;
        GetPublicKey(GetPublicKeyRequest) -> GetPublicKeyResponse, Repeatable;
        GetBundle(GetBundleRequest) -> GetBundleResponse, Repeatable;
        RotateKey(RotateKeyRequest) -> Key, Change;
        UpdateKey(UpdateKeyRequest) -> Key, Change;
        DisableKey(DisableKeyRequest) -> Key, Change;
        EnableKey(EnableKeyRequest) -> Key, Change;
        DestroyKey(DestroyKeyRequest) -> Key, Change;
        CancelDestruction(CancelDestructionRequest) -> Key, Change;
        ExportKey(ExportKeyRequest) -> ExportKeyResponse, Repeatable;
        GetJwks(GetJwksRequest) -> GetJwksResponse, Repeatable;
        CreateCsr(CreateCsrRequest) -> CreateCsrResponse, Repeatable;
        CreateCertificate(CreateCertificateRequest) -> CreateCertificateResponse, Repeatable;
        SetCertificate(SetCertificateRequest) -> Key, Change;
        IssueCertificate(IssueCertificateRequest) -> IssueCertificateResponse, Change;
        RevokeCertificate(RevokeCertificateRequest) -> RevokeCertificateResponse, Change;
        GetCrl(GetCrlRequest) -> GetCrlResponse, Repeatable;
        ListAlgorithms(ListAlgorithmsRequest) -> ListAlgorithmsResponse, Repeatable;
    }
    SigningService {
        Sign(SignRequest) -> SignResponse, Repeatable;
        Verify(VerifyRequest) -> VerifyResponse, Repeatable;
        SignBatch(SignBatchRequest) -> SignBatchResponse, Repeatable;
        VerifyBatch(VerifyBatchRequest) -> VerifyBatchResponse, Repeatable;
        SignJwt(SignJwtRequest) -> SignJwtResponse, Repeatable;
        VerifyJwt(VerifyJwtRequest) -> VerifyJwtResponse, Repeatable;
    }
}

#[test]
fn the_table_has_every_unary_rpc() {
    use std::collections::BTreeSet;

    use prost::Message;

    let api = prost_types::FileDescriptorSet::decode(lattisign_proto::FILE_DESCRIPTOR_SET).unwrap();
    let mut unary = BTreeSet::new();
    for service in api.file.iter().flat_map(|file| &file.service) {
        for method in service.method.iter().filter(|method| !method.client_streaming()) {
            let names = [service.name(), method.name(), method.input_type(), method.output_type()];
            unary.insert(names.map(|name| name.trim_start_matches(".lattisign.v1.")));
        }
    }
    assert_eq!(unary, ALL.iter().copied().collect());
}
