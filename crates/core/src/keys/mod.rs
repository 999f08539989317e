//! Keys whose algorithm is chosen at run time.

mod classical;
mod identifier;
mod jwk;
mod kind;
mod pem;
mod pkcs8;
mod private;
mod public;
mod spki;
mod text;
mod x509_signature;

pub use self::pkcs8::PrivateKeyBlock;
pub use private::{PrecomputedPrivateKey, PrivateKey};
pub use public::{PrecomputedPublicKey, PublicKey};
pub use x509_signature::X509Signature;
