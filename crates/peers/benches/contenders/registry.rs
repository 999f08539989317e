//! The operations to be timed, and the inputs that all libraries share.

use std::fmt;
use std::rc::Rc;

use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};

/// The number of operations in one call of [`Contender::run`]. Each takes a different 32-byte
/// message.
pub(crate) const ROUND: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Keygen,
    Sign,
    Verify,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Each operation starts from the encoded key. Key generation starts from a seed, and computes
    /// both keys.
    Cold,
    /// The library may keep precomputed state between calls.
    Held,
    /// The key is precomputed, and each call takes 32 requests.
    Batch,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Library {
    Ours(Backend),
    Peer(&'static str),
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ours(backend) => write!(f, "lattisign-{backend}"),
            Self::Peer(name) => f.write_str(name),
        }
    }
}

pub(crate) struct Contender {
    pub(crate) algorithm: Algorithm,
    pub(crate) library: Library,
    pub(crate) operation: Operation,
    pub(crate) mode: Mode,
    /// Does [`ROUND`] operations, and panics if one fails.
    pub(crate) run: Box<dyn FnMut()>,
}

/// One key, and messages with their signatures, which every library must accept.
pub(super) struct Workload {
    pub(super) algorithm: Algorithm,
    pub(super) seed: [u8; 32],
    pub(super) private_key: Vec<u8>,
    pub(super) public_key: Vec<u8>,
    items: Vec<Item>,
}

pub(super) struct Item {
    /// The message to sign. The peers also use it as the seed for key generation.
    pub(super) message: [u8; 32],
    pub(super) seed: Vec<u8>,
    pub(super) signature: Vec<u8>,
}

impl Workload {
    fn new(algorithm: Algorithm) -> Self {
        let (seed, backend) = (random(), Backend::detect());
        let stretch = |seed: [u8; 32]| seed.repeat(algorithm.seed_len().unwrap() / 32);
        let key = PrivateKey::from_seed(algorithm, &stretch(seed)).unwrap();
        let items = (0..ROUND).map(|_| random()).map(|message| {
            let signed = key.sign(Input::message(&message), Randomness::Hedged, backend);
            Item { message, seed: stretch(message), signature: signed.unwrap().signature }
        });
        Self {
            algorithm,
            seed,
            private_key: key.to_bytes(backend).to_vec(),
            public_key: key.public_key(backend).as_bytes().to_vec(),
            items: items.collect(),
        }
    }
}

pub(super) fn random() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).unwrap();
    bytes
}

pub(super) struct Registry {
    pub(super) workload: Rc<Workload>,
    pub(super) contenders: Vec<Contender>,
}

impl Registry {
    pub(super) fn new(algorithm: Algorithm) -> Self {
        Self { workload: Rc::new(Workload::new(algorithm)), contenders: Vec::new() }
    }

    /// Registers an operation that takes one item at a time.
    pub(super) fn add<R>(
        &mut self,
        entry: (Library, Operation, Mode),
        mut operation: impl FnMut(&Item) -> R + 'static,
    ) {
        self.add_chunked(entry, 1, move |items| operation(&items[0]));
    }

    pub(super) fn add_chunked<R>(
        &mut self,
        (library, operation, mode): (Library, Operation, Mode),
        size: usize,
        mut run: impl FnMut(&[Item]) -> R + 'static,
    ) {
        let workload = Rc::clone(&self.workload);
        let run = Box::new(move || {
            for items in workload.items.chunks(size) {
                std::hint::black_box(run(items));
            }
        });
        self.contenders.push(Contender {
            algorithm: self.workload.algorithm,
            library,
            operation,
            mode,
            run,
        });
    }
}
