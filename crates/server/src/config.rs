//! The settings of a server.

use std::net::{Ipv4Addr, SocketAddr};
use std::{num::NonZeroUsize, path::PathBuf, thread, time::Duration};

use lattisign_core::Backend;

/// The settings of a [`Server`](crate::Server). Start from [`Config::new`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Where gRPC and HTTP are served.
    pub listen: SocketAddr,
    /// Moves `/metrics`, `/healthz` and `/readyz` to an address of their own.
    pub ops_listen: Option<SocketAddr>,
    /// Allows `listen` to be an address beyond loopback, although nothing is encrypted.
    pub allow_plaintext: bool,
    /// The directory of the database. It is made if it is missing.
    pub data_dir: PathBuf,
    /// The key that seals the store.
    pub master_key_file: PathBuf,
    /// The first admin token. It is read, or made, only when the store is new.
    pub admin_token_file: PathBuf,
    /// The threads that sign and verify.
    pub workers: NonZeroUsize,
    /// The most items of each kind that may wait for a worker. `None` sizes it from `workers`.
    pub queue: Option<NonZeroUsize>,
    /// The SIMD back end.
    pub backend: Backend,
    /// The bytes that precomputed keys may take. With 0, keys are expanded on every request.
    pub precompute_budget: usize,
    /// The longest message that may be sent whole.
    pub max_message_bytes: usize,
    /// Requests a second from all callers without a token. With 0 they are refused.
    pub anonymous_rate: u32,
    /// How long calls in progress may take to finish at shutdown.
    pub drain_timeout: Duration,
}

impl Config {
    /// The default settings, with every file in `data_dir`.
    pub fn new(data_dir: PathBuf) -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            ops_listen: None,
            allow_plaintext: false,
            master_key_file: data_dir.join("master.key"),
            admin_token_file: data_dir.join("admin.token"),
            data_dir,
            workers: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            queue: None,
            backend: Backend::detect(),
            precompute_budget: 256 << 20,
            max_message_bytes: 4 << 20,
            anonymous_rate: 1000,
            drain_timeout: Duration::from_secs(5),
        }
    }

    /// By default four full batches a worker: about a tenth of a second of signing.
    pub(crate) fn queue_items(&self) -> usize {
        self.queue.map_or(self.workers.get().saturating_mul(2048), NonZeroUsize::get)
    }

    /// The bytes that may wait in one queue, and that large bodies in flight may take together.
    pub(crate) fn bytes_in_flight(&self) -> usize {
        self.max_message_bytes.saturating_mul(8).max(128 << 20)
    }
}
