//! Reduces a file of any size to what its key's algorithm signs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{self, SHA512};
use bytes::Bytes;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lattisign_core::{Algorithm, Backend, Input, MuHasher, PreHash, PublicKey, StandIn};
use lattisign_proto::v1::SignRequest;

use crate::files;

/// The most that is held of a file that has to be taken whole. No server takes more.
const LONGEST_WHOLE: u64 = 1 << 30;

const SHA512_DIGEST: StandIn = StandIn::Digest(PreHash::Sha512);

/// What stands for a file.
pub(crate) enum Reduced {
    Mu([u8; 64]),
    Sha512(digest::Digest),
    /// The schemes from before the standard can take nothing less.
    Whole(Bytes),
}

impl Reduced {
    pub(crate) fn input<'a>(&'a self, context: &'a str) -> Input<'a> {
        let context = context.as_bytes();
        match self {
            Self::Mu(mu) => Input::Mu(mu),
            Self::Sha512(digest) => {
                Input::Digest { hash: PreHash::Sha512, digest: digest.as_ref(), context }
            }
            Self::Whole(message) => Input::Message { message, context },
        }
    }

    /// A request with only the fields of the input set.
    pub(crate) fn request(&self, context: &str) -> SignRequest {
        let with_context = SignRequest { context: context.to_owned().into(), ..Default::default() };
        match self {
            Self::Mu(mu) => SignRequest { mu: Some(mu.to_vec().into()), ..Default::default() },
            Self::Sha512(digest) => SignRequest {
                digest: Some(digest.as_ref().to_vec().into()),
                hash: PreHash::Sha512.to_string(),
                ..with_context
            },
            Self::Whole(message) => SignRequest { message: Some(message.clone()), ..with_context },
        }
    }
}

/// Refuses a KEM, or a context that the algorithm cannot take, before any time goes into hashing.
pub(crate) fn check(algorithm: Algorithm, context: &str) -> Result<()> {
    Ok(algorithm.check_input(Input::Message { message: &[], context: context.as_bytes() })?)
}

pub(crate) fn no_short_form(algorithm: Algorithm) -> String {
    format!("{algorithm} has no external mu, so it takes a file whole")
}

/// The file's stand-in under each key, from one pass.
pub(crate) fn reduce(path: &Path, keys: &[&PublicKey], context: &str) -> Result<Vec<Reduced>> {
    let taking =
        |stand_in| keys.iter().copied().filter(move |key| key.algorithm().stand_in() == stand_in);
    let start = |key| MuHasher::new(key, context.as_bytes(), Backend::detect());
    let mut mus = taking(Some(StandIn::Mu)).map(start).collect::<Result<Vec<_>, _>>()?;
    let mut sha512 = taking(Some(SHA512_DIGEST)).next().map(|_| digest::Context::new(&SHA512));
    let (taken_whole, mut whole) = (taking(None).next().map(PublicKey::algorithm), Vec::new());

    for_each_piece(path, |piece, known_size| {
        mus.iter_mut().for_each(|hasher| hasher.update(piece));
        sha512.iter_mut().for_each(|hasher| hasher.update(piece));
        if let Some(algorithm) = taken_whole {
            ensure!(
                known_size <= LONGEST_WHOLE,
                "{}, and {} is larger than 1 GiB",
                no_short_form(algorithm),
                files::name(path),
            );
            // Left to grow by itself, the vector would abort the program when memory runs out.
            let no_room = || format!("too little memory to hold {} whole", files::name(path));
            whole.try_reserve(known_size as usize - whole.len()).ok().with_context(no_room)?;
            whole.extend_from_slice(piece);
        }
        Ok(())
    })?;

    let (mut mus, whole) = (mus.into_iter().map(MuHasher::finish), Bytes::from(whole));
    let sha512 = sha512.map(digest::Context::finish);
    let reduced = keys.iter().map(|key| match key.algorithm().stand_in() {
        Some(StandIn::Mu) => Ok(Reduced::Mu(mus.next().expect("each such key has a hasher"))),
        Some(SHA512_DIGEST) => Ok(Reduced::Sha512(sha512.expect("such a key started it"))),
        Some(other) => bail!("this program cannot reduce a file to {other:?}"),
        None => Ok(Reduced::Whole(whole.clone())),
    });
    reduced.collect()
}

/// `take` is also told how long the file is at least.
fn for_each_piece(path: &Path, mut take: impl FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
    let cannot_read = || files::cannot_read(path);
    let (source, size): (Box<dyn Read>, _) = match files::is_standard(path) {
        true => (Box::new(io::stdin().lock()), None),
        false => {
            let file = File::open(path).with_context(cannot_read)?;
            let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
            (Box::new(file), size)
        }
    };
    let progress = progress_bar(path, size);
    let mut reader = BufReader::with_capacity(128 << 10, source);
    while let piece @ [_, ..] = reader.fill_buf().with_context(cannot_read)? {
        let length = piece.len();
        progress.inc(length as u64);
        take(piece, progress.position().max(size.unwrap_or(0)))?;
        reader.consume(length);
    }
    Ok(())
}

/// It draws on standard error if that is a terminal, and leaves nothing behind.
fn progress_bar(path: &Path, size: Option<u64>) -> ProgressBar {
    let (bar, template) = match size {
        Some(size) => {
            (ProgressBar::new(size), "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")
        }
        None => (ProgressBar::no_length(), "{msg} {bytes} {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(files::name(path))
        .with_finish(ProgressFinish::AndClear)
}
