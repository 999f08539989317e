//! Parses the names of algorithms, back ends and hash functions.

use std::str::FromStr;

use crate::{Algorithm, Backend, Error, PreHash, backend};

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::all()
            .find(|algorithm| algorithm.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::UnknownAlgorithm(name.to_owned()))
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match backend::NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) => Self::supported(known).ok_or(Error::UnsupportedBackend(known)),
            None if name.eq_ignore_ascii_case("auto") => Ok(Self::detect()),
            None => Err(Error::UnknownBackend(name.to_owned())),
        }
    }
}

impl FromStr for PreHash {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !b"-_/".contains(byte)).map(|byte| byte.to_ascii_uppercase())
        }
        let is_named = |hash: &Self| {
            let without_2 = hash.name().strip_prefix("SHA2-");
            letters(hash.name()).eq(letters(name))
                || without_2
                    .is_some_and(|size| letters("SHA").chain(letters(size)).eq(letters(name)))
        };
        Self::all().find(is_named).ok_or_else(|| Error::UnknownHash(name.to_owned()))
    }
}
