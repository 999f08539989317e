//! Every library's operations behind one shape. All sign hedged, with the empty context.

mod ours;
mod peers;

use std::fmt;
use std::rc::Rc;

use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};

/// The operations in one call of [`Contender::run`], each on another 32-byte message.
pub(crate) const ROUND: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Keygen,
    Sign,
    Verify,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Starts from the encoded key. Key generation starts from a seed, and computes both keys.
    Cold,
    /// Uses whatever the library can keep between calls.
    Held,
    /// Held, and 32 requests to a call.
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

pub(crate) fn all(algorithm: Algorithm) -> Vec<Contender> {
    let mut field = Field { workload: Rc::new(Workload::new(algorithm)), contenders: Vec::new() };
    Backend::available().into_iter().for_each(|backend| ours::enter(&mut field, backend));
    peers::enter(&mut field);
    field.contenders
}

/// One key, and messages with their signatures, which every library must accept.
struct Workload {
    algorithm: Algorithm,
    seed: [u8; 32],
    private_key: Vec<u8>,
    public_key: Vec<u8>,
    items: Vec<Item>,
}

struct Item {
    /// Also the peers' seed, for key generation.
    message: [u8; 32],
    seed: Vec<u8>,
    signature: Vec<u8>,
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

fn random() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).unwrap();
    bytes
}

struct Field {
    workload: Rc<Workload>,
    contenders: Vec<Contender>,
}

impl Field {
    /// Enters an operation that takes one item at a time.
    fn each<R>(
        &mut self,
        entry: (Library, Operation, Mode),
        mut operation: impl FnMut(&Item) -> R + 'static,
    ) {
        self.chunks(entry, 1, move |items| operation(&items[0]));
    }

    fn chunks<R>(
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
