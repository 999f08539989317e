//! Replies with a secret in a text field. Unlike `Bytes`, a `String` cannot wipe itself.

use lattisign_proto::v1;
use zeroize::Zeroize;

/// A reply whose secret is wiped however the call ends.
pub(crate) struct Wiped<M: HoldsSecret>(pub(crate) M);

pub(crate) trait HoldsSecret {
    fn secret(&mut self) -> &mut String;
}

impl HoldsSecret for v1::ExportKeyResponse {
    fn secret(&mut self) -> &mut String {
        &mut self.private_key_pem
    }
}

impl HoldsSecret for v1::CreateTokenResponse {
    fn secret(&mut self) -> &mut String {
        if self.access_key_id.is_empty() { &mut self.token } else { &mut self.secret_access_key }
    }
}

impl<M: HoldsSecret> Drop for Wiped<M> {
    fn drop(&mut self) {
        self.0.secret().zeroize();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl<M: HoldsSecret> HoldsSecret for &mut M {
        fn secret(&mut self) -> &mut String {
            M::secret(self)
        }
    }

    #[test]
    fn dropping_a_reply_wipes_its_secret() {
        let mut key = v1::ExportKeyResponse { private_key_pem: "a".into(), ..Default::default() };
        let mut token = v1::CreateTokenResponse { token: "b".into(), ..Default::default() };
        drop((Wiped(&mut key), Wiped(&mut token)));
        assert_eq!([key.private_key_pem, token.token], ["", ""]);
    }
}
