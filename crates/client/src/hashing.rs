//! Reduces content of any size to the input that a key's algorithm signs.

use std::{collections::HashMap, io};

use bytes::Bytes;
use lattisign_core::{
    Algorithm, Backend, ClassicalHash, ClassicalOptions, EcdsaEncoding, Input, MuHasher, Padding,
    PreHash, PublicKey, StandIn,
};
use lattisign_proto::v1;

use crate::content::Content;
use crate::error::Error;
use crate::pre_hash::PreHasher;

/// No server accepts a longer message.
const MAX_WHOLE_BYTES: u64 = 1 << 30;

/// What is signed in the content's place.
pub(crate) enum SigningInput {
    Mu([u8; 64]),
    Digest {
        hash: PreHash,
        digest: Bytes,
        context: Bytes,
    },
    /// A digest with a choice of padding or encoding.
    Classical {
        hash: PreHash,
        digest: Bytes,
        options: ClassicalOptions,
    },
    /// Ed25519 and the schemes from before the standard need the whole message.
    Message {
        message: Bytes,
        context: Bytes,
    },
}

impl SigningInput {
    pub(crate) fn as_input(&self) -> Input<'_> {
        match self {
            Self::Mu(mu) => Input::Mu(mu),
            Self::Digest { hash, digest, context } => {
                Input::Digest { hash: *hash, digest, context }
            }
            Self::Classical { hash, digest, options } => {
                let mut options = *options;
                (options.hash, options.prehashed) = (Some(ClassicalHash::Function(*hash)), true);
                Input::Classical { data: digest, options }
            }
            Self::Message { message, context } => Input::Message { message, context },
        }
    }

    /// Returns a request in which only the input's fields are set.
    pub(crate) fn into_request(self) -> v1::SignRequest {
        let empty = v1::SignRequest::default();
        match self {
            Self::Mu(mu) => v1::SignRequest { mu: Some(mu.to_vec().into()), ..empty },
            Self::Digest { hash, digest, context } => {
                v1::SignRequest { digest: Some(digest), hash: hash.to_string(), context, ..empty }
            }
            Self::Classical { hash, digest, options } => v1::SignRequest {
                digest: Some(digest),
                hash: hash.to_string(),
                padding: if options.padding == Some(Padding::Pkcs1v15) { "pkcs1v15" } else { "" }
                    .into(),
                encoding: if options.encoding == Some(EcdsaEncoding::Raw) { "raw" } else { "" }
                    .into(),
                ..empty
            },
            Self::Message { message, context } => {
                v1::SignRequest { message: Some(message), context, ..empty }
            }
        }
    }
}

/// How one key takes the content. μ depends on the key, while keys can share the other two.
enum Form {
    Mu(Box<MuHasher>),
    Digest(PreHash),
    Whole,
}

/// Reads the content once, and returns each key's input.
pub(crate) fn hash(content: &mut Content, keys: &[PublicKey]) -> Result<Vec<SigningInput>, Error> {
    let (context, options) = (content.context.clone(), content.options);
    let (mut forms, mut hashers, mut whole_for) = (Vec::new(), HashMap::new(), None);
    for key in keys {
        forms.push(match content.pre_hash.map(StandIn::Digest).or(key.algorithm().stand_in()) {
            Some(StandIn::Mu) => Form::Mu(MuHasher::new(key, &context, Backend::detect())?.into()),
            Some(StandIn::Digest(hash)) => {
                hashers.insert(hash, PreHasher::new(hash)?);
                Form::Digest(hash)
            }
            _ => {
                whole_for = Some(key.algorithm());
                Form::Whole
            }
        });
    }

    let mut whole = Vec::new();
    content.read(|piece, min_length| {
        for form in &mut forms {
            if let Form::Mu(hasher) = form {
                hasher.update(piece);
            }
        }
        hashers.values_mut().for_each(|hasher| hasher.update(piece));
        whole_for.map_or(Ok(()), |algorithm| append(&mut whole, piece, min_length, algorithm))
    })?;

    let finished = hashers.into_iter().map(|(hash, hasher)| (hash, hasher.finish().into()));
    let (digests, whole): (HashMap<_, Bytes>, Bytes) = (finished.collect(), whole.into());
    let inputs = forms.into_iter().map(|form| match form {
        Form::Mu(hasher) => SigningInput::Mu(hasher.finish()),
        Form::Digest(hash) if options != ClassicalOptions::default() => {
            SigningInput::Classical { hash, digest: digests[&hash].clone(), options }
        }
        Form::Digest(hash) => {
            SigningInput::Digest { hash, digest: digests[&hash].clone(), context: context.clone() }
        }
        Form::Whole => SigningInput::Message { message: whole.clone(), context: context.clone() },
    });
    Ok(inputs.collect())
}

fn append(
    whole: &mut Vec<u8>,
    piece: &[u8],
    min_length: u64,
    algorithm: Algorithm,
) -> Result<(), Error> {
    if min_length > MAX_WHOLE_BYTES {
        return Err(Error::TooLarge { algorithm, limit: MAX_WHOLE_BYTES });
    }
    // If the vector grew by itself, a lack of memory would abort the program.
    let reserved = whole.try_reserve(min_length as usize - whole.len());
    reserved.map_err(|_| Error::read(io::ErrorKind::OutOfMemory.into()))?;
    whole.extend_from_slice(piece);
    Ok(())
}
