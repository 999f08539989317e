//! Wrapping with an AES key in an HSM, by PKCS#11.

use cryptoki::context::{CInitializeArgs, CInitializeFlags, Pkcs11};
use cryptoki::mechanism::{Mechanism, aead::GcmParams};
use cryptoki::object::{Attribute, ObjectClass, ObjectHandle};
use cryptoki::session::{Session, UserType};
use cryptoki::slot::TokenInfo;
use cryptoki::types::AuthPin;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use zeroize::Zeroizing;

use crate::config::Custody;
use crate::secret_file::read_secret;

const NONCE_LEN: usize = 12;
const TAG_BITS: u32 = 128;

/// A module is initialized once for the whole process, so its uses take turns.
static MODULE_IN_USE: Mutex<()> = Mutex::new(());

type TokenField = fn(&TokenInfo) -> &str;

/// What a URI of RFC 7512 says of the token and of the key in it.
pub(crate) struct HsmKey {
    token: Vec<(TokenField, Vec<u8>)>,
    object: Vec<Attribute>,
}

impl HsmKey {
    pub(super) fn parse(path: &str) -> Result<Self, String> {
        if path.contains('?') {
            return Err("the URI must have no query; the module and the PIN come from \
                        --pkcs11-module and --pkcs11-pin-file"
                .into());
        }
        let (mut token, mut object) = (Vec::<(TokenField, _)>::new(), Vec::new());
        for part in path.split(';').filter(|part| !part.is_empty()) {
            let (name, value) = part.split_once('=').unwrap_or_default();
            let value: Vec<u8> = percent_decode_str(value).collect();
            match name {
                "token" => token.push((TokenInfo::label, value)),
                "serial" => token.push((TokenInfo::serial_number, value)),
                "model" => token.push((TokenInfo::model, value)),
                "manufacturer" => token.push((TokenInfo::manufacturer_id, value)),
                "object" => object.push(Attribute::Label(value)),
                "id" => object.push(Attribute::Id(value)),
                "type" if value == b"secret-key" => {}
                _ => {
                    return Err(
                        "the URI takes only token, serial, model, manufacturer, object, id \
                                and type=secret-key"
                            .into(),
                    );
                }
            }
        }
        if object.is_empty() {
            return Err("the URI must name a key, as in pkcs11:token=TOKEN;object=KEY".into());
        }
        object.push(Attribute::Class(ObjectClass::SECRET_KEY));
        Ok(Self { token, object })
    }

    /// Returns the nonce, the ciphertext and the tag.
    pub(super) fn encrypt(
        &self,
        custody: &Custody,
        context: &str,
        secret: &[u8],
    ) -> Result<Vec<u8>, String> {
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).map_err(|error| error.to_string())?;
        let sealed = self.with_key(custody, |session, key| {
            let sealed =
                gcm(&mut nonce, context).and_then(|gcm| session.encrypt(&gcm, key, secret));
            sealed.map_err(|error| format!("the key does not encrypt with AES-GCM: {error}"))
        })?;
        // Some modules put a nonce of their own in place of ours.
        Ok([&nonce[..], &sealed].concat())
    }

    pub(super) fn decrypt(
        &self,
        custody: &Custody,
        context: &str,
        ciphertext: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, String> {
        let (nonce, sealed) =
            ciphertext.split_first_chunk::<NONCE_LEN>().ok_or("it is cut short")?;
        self.with_key(custody, |session, key| {
            let mut nonce = *nonce;
            let secret =
                gcm(&mut nonce, context).and_then(|gcm| session.decrypt(&gcm, key, sealed));
            secret.map(Zeroizing::new).map_err(|error| {
                format!("the file was altered, or the HSM's key is another one ({error})")
            })
        })
    }

    fn with_key<T>(
        &self,
        custody: &Custody,
        work: impl FnOnce(&Session, ObjectHandle) -> Result<T, String>,
    ) -> Result<T, String> {
        let path = custody.pkcs11_module.as_ref().ok_or("name its module with --pkcs11-module")?;
        let pin_file = custody.pkcs11_pin_file.as_ref();
        let pin = read_secret(pin_file.ok_or("give its PIN with --pkcs11-pin-file")?)?;
        let _turn = MODULE_IN_USE.lock();
        let cannot_load = |error| format!("cannot load {}: {error}", path.display());
        let module = Pkcs11::new(path).map_err(cannot_load)?;
        let arguments = CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK);
        module.initialize(arguments).map_err(cannot_load)?;
        let outcome = self.open(&module, &pin).and_then(|(session, key)| work(&session, key));
        // The result stands even if the module does not end cleanly.
        let _ = module.finalize();
        outcome
    }

    fn open(&self, module: &Pkcs11, pin: &str) -> Result<(Session, ObjectHandle), String> {
        let failed = |error| format!("the HSM failed: {error}");
        let mut slots = module.get_slots_with_initialized_token().map_err(failed)?;
        slots.retain(|slot| {
            module.get_token_info(*slot).is_ok_and(|info| {
                self.token.iter().all(|(field, value)| field(&info).as_bytes() == value)
            })
        });
        // Trying the PIN on several tokens could lock the wrong ones.
        let session = module.open_ro_session(only(slots, "token")?).map_err(failed)?;
        (session.login(UserType::User, Some(&AuthPin::from(pin))))
            .map_err(|error| format!("the HSM refuses the PIN: {error}"))?;
        let key = only(session.find_objects(&self.object).map_err(failed)?, "secret key")?;
        Ok((session, key))
    }
}

fn gcm<'a>(nonce: &'a mut [u8], context: &'a str) -> cryptoki::error::Result<Mechanism<'a>> {
    GcmParams::new(nonce, context.as_bytes(), u64::from(TAG_BITS).into()).map(Mechanism::AesGcm)
}

fn only<T: Copy>(found: Vec<T>, what: &str) -> Result<T, String> {
    match found[..] {
        [one] => Ok(one),
        [] => Err(format!("the HSM has no such {what}")),
        _ => Err(format!("the URI fits more than one {what}")),
    }
}
