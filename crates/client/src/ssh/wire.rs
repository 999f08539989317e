//! The pieces of SSH's wire format (RFC 4251) that signature files and the agent share.

use lattisign_core::PreHash;
use ssh_encoding::{Decoder, Encode};

use crate::error::Error;

/// It begins both a signature file and the data that is signed, so that neither passes for a login.
pub(crate) const SSHSIG: &[u8] = b"SSHSIG";

pub(crate) fn strings(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        part.encode(&mut bytes).expect("a string is far below 4 GiB");
    }
    bytes
}

pub(crate) fn malformed(error: ssh_encoding::Error) -> Error {
    Error::envelope(format_args!("its SSH encoding is malformed: {error}"))
}

/// Reads exactly `N` strings.
pub(super) fn read_strings<const N: usize>(bytes: &[u8]) -> Result<[&[u8]; N], Error> {
    let read = || {
        let (mut decoder, mut strings) = (Decoder::from_bytes(bytes)?, [&[][..]; N]);
        for string in &mut strings {
            *string = decoder.read_string_bytes_ref()?;
        }
        decoder.finish(strings)
    };
    read().map_err(malformed)
}

/// What the signature in an SSHSIG file is over, apart from the content's digest.
#[derive(Clone)]
pub(crate) struct SignedData {
    pub(crate) namespace: Vec<u8>,
    pub(crate) hash: PreHash,
}

impl SignedData {
    fn new(namespace: &[u8], reserved: &[u8], hash: &[u8]) -> Result<Self, Error> {
        let hash = match hash {
            b"sha256" => PreHash::Sha256,
            b"sha512" => PreHash::Sha512,
            _ => return Err(Error::envelope("its hash is neither sha256 nor sha512")),
        };
        if namespace.is_empty() || !reserved.is_empty() {
            return Err(Error::envelope("its namespace is empty, or its reserved field is not"));
        }
        Ok(Self { namespace: namespace.into(), hash })
    }

    /// Reads what follows a signature file's version. Returns the key and the signature too.
    pub(crate) fn in_file(fields: &[u8]) -> Result<(&[u8], Self, &[u8]), Error> {
        let [key, namespace, reserved, hash, signature] = read_strings(fields)?;
        Ok((key, Self::new(namespace, reserved, hash)?, signature))
    }

    /// Reads what follows [`SSHSIG`] in the data that an agent is asked to sign.
    pub(super) fn in_request(fields: &[u8]) -> Result<Self, Error> {
        let [namespace, reserved, hash, digest] = read_strings(fields)?;
        let data = Self::new(namespace, reserved, hash)?;
        if digest.len() != data.hash.digest_len() {
            return Err(Error::envelope("its digest has the wrong length"));
        }
        Ok(data)
    }

    pub(crate) fn fields(&self) -> Vec<u8> {
        let hash = if self.hash == PreHash::Sha256 { b"sha256" } else { b"sha512" };
        strings(&[&self.namespace, b"", hash])
    }

    pub(crate) fn message(&self, digest: &[u8]) -> Vec<u8> {
        [SSHSIG, &self.fields(), &strings(&[digest])].concat()
    }
}
