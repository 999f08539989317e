//! Keys whose algorithm is chosen at run time.

mod private;
mod public;
mod spki;

pub use private::{PrecomputedPrivateKey, PrivateKey};
pub use public::{PrecomputedPublicKey, PublicKey};
