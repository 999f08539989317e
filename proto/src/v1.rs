//! The package `lattisign.v1`.

include!(concat!(env!("OUT_DIR"), "/lattisign.v1.rs"));

macro_rules! debug_without_secrets {
    ($($message:ident shows $field:ident),+) => {
        $(impl std::fmt::Debug for $message {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($message))
                    .field(stringify!($field), &self.$field)
                    .finish_non_exhaustive()
            }
        })+
    };
}

debug_without_secrets! {
    CreateKeyRequest shows name,
    RotateKeyRequest shows key,
    ExportKeyResponse shows version,
    CreateTokenResponse shows name,
    EncapsulateResponse shows version,
    DecapsulateResponse shows version,
    SignJwtResponse shows version,
    VerifyJwtRequest shows key
}
