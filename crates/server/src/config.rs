//! The settings of a server.

use std::net::{Ipv4Addr, SocketAddr};
use std::{fmt, num::NonZeroUsize, path::PathBuf, thread, time::Duration};

use lattisign_core::{Algorithm, Backend, Tier};

use crate::error::{Error, Result};

pub(crate) const DEFAULT_DESTRUCTION_DELAY: Duration = Duration::from_secs(7 * 24 * 3600);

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
    /// Serves the page for verifying at `/`, and the console at `/ui/`.
    pub web: bool,
    /// Exports a span for each call, if the process's `OTEL_` variables name a collector.
    pub traces_from_env: bool,
    /// The PEM certificate, with its chain, for TLS on `listen`. It needs `tls_key`.
    pub tls_cert: Option<PathBuf>,
    /// That certificate's PEM private key.
    pub tls_key: Option<PathBuf>,
    /// The CAs whose client certificates may stand for tokens.
    pub tls_client_ca: Option<PathBuf>,
    /// The age at which a client is asked to reconnect. Zero means never. `None` is ten
    /// minutes with `database_url`, and otherwise never.
    pub max_connection_age: Option<Duration>,
    /// The most connections to `listen`. The process needs about 128 more file descriptors.
    pub max_connections: NonZeroUsize,
    /// A PostgreSQL database to use in place of SQLite in `data_dir`.
    pub database_url: Option<DatabaseUrl>,
    /// How long to go on serving from memory while PostgreSQL is out of reach.
    pub max_staleness: Duration,
    /// How long a destruction can be undone.
    pub destruction_delay: Duration,
    /// The audit log, or `-` for standard output.
    pub audit_log: Option<PathBuf>,
    /// The directory of the database. It is made if it is missing.
    pub data_dir: PathBuf,
    /// Master keys, one of which seals the store. A new store takes the first.
    pub master_key_files: Vec<PathBuf>,
    /// How to reach a master key that is not in a plain file.
    pub custody: Custody,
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
    /// Requests a second from each address without a token. With 0 they are refused.
    pub anonymous_rate: u32,
    /// Requests a second from each token that has no rate of its own. With 0 there is no limit.
    pub token_rate: u32,
    /// Offers the algorithms that are weak or leaky.
    pub allow_research_algorithms: bool,
    /// How long the JWK sets of published keys may be cached, and their new versions wait to sign.
    pub jwks_cache_time: Duration,
    /// The paths under `/v1/` at which Transit is served. They all have the same keys.
    pub transit_mounts: Vec<String>,
    /// The OpenID Connect issuers whose JWTs may stand for tokens.
    pub oidc_issuers: Vec<OidcIssuer>,
    /// Verifies each signature before it leaves, against faults.
    pub verify_after_sign: bool,
    /// How long to go on serving at shutdown while not ready, so that load balancers notice.
    pub drain_delay: Duration,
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
            web: true,
            traces_from_env: false,
            tls_cert: None,
            tls_key: None,
            tls_client_ca: None,
            max_connection_age: None,
            max_connections: const { NonZeroUsize::new(2500).unwrap() },
            database_url: None,
            max_staleness: Duration::from_secs(300),
            destruction_delay: DEFAULT_DESTRUCTION_DELAY,
            audit_log: None,
            master_key_files: vec![data_dir.join("master.key")],
            custody: Custody::default(),
            admin_token_file: data_dir.join("admin.token"),
            data_dir,
            workers: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            queue: None,
            backend: Backend::detect(),
            precompute_budget: 256 << 20,
            max_message_bytes: 4 << 20,
            anonymous_rate: 1000,
            token_rate: 0,
            allow_research_algorithms: false,
            jwks_cache_time: Duration::from_secs(300),
            transit_mounts: vec!["transit".into()],
            oidc_issuers: Vec::new(),
            verify_after_sign: false,
            drain_delay: Duration::ZERO,
            drain_timeout: Duration::from_secs(5),
        }
    }

    /// By default only replicas limit the age, so that clients spread over new replicas.
    pub(crate) fn connection_age(&self) -> Option<Duration> {
        let default = self.database_url.as_ref().map(|_| Duration::from_secs(600));
        self.max_connection_age.or(default).filter(|age| !age.is_zero())
    }

    /// The default is four full batches for each worker, about a tenth of a second of signing.
    pub(crate) fn queue_items(&self) -> usize {
        self.queue.map_or(self.workers.get().saturating_mul(2048), NonZeroUsize::get)
    }

    /// The bytes that may wait in one queue, and that the bodies of one token may take.
    pub(crate) fn bytes_in_flight(&self) -> usize {
        self.max_message_bytes.saturating_mul(8).max(128 << 20)
    }

    pub(crate) fn enabled_algorithms(&self) -> EnabledAlgorithms {
        EnabledAlgorithms { research: self.allow_research_algorithms }
    }
}

/// How to reach a master key that is not in a plain file. Vault and AWS also take the environment
/// variables of their own clients.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Custody {
    /// A line for the shell that prints a master key. It is tried after `master_key_files`.
    pub command: Option<String>,
    /// The PKCS#11 module of the HSM that wraps a master key.
    pub pkcs11_module: Option<PathBuf>,
    /// A file with that HSM's PIN.
    pub pkcs11_pin_file: Option<PathBuf>,
    /// A file with the token for the Vault that wraps a master key, in place of `VAULT_TOKEN`.
    pub vault_token_file: Option<PathBuf>,
}

/// An OpenID Connect issuer that a server trusts. Start from [`OidcIssuer::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OidcIssuer {
    /// Exactly the `iss` of its JWTs. It is `https`, unless it is on loopback.
    pub url: String,
    /// The CAs to trust when its keys are fetched, in place of the system's.
    pub ca_cert: Option<PathBuf>,
    /// A bearer token to send when its keys are fetched, as Kubernetes asks.
    pub token_file: Option<PathBuf>,
}

impl OidcIssuer {
    /// An issuer whose keys anyone may fetch.
    pub fn new(url: String) -> Self {
        Self { url, ca_cert: None, token_file: None }
    }
}

/// The algorithms that a server offers.
#[derive(Clone, Copy)]
pub(crate) struct EnabledAlgorithms {
    research: bool,
}

impl EnabledAlgorithms {
    pub(crate) fn includes(self, algorithm: Algorithm) -> bool {
        algorithm.tier() != Tier::Research || self.research
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Algorithm> {
        Algorithm::all().filter(move |algorithm| self.includes(*algorithm))
    }

    /// Every use of an algorithm must pass this, because another replica may have made the key.
    pub(crate) fn require(self, algorithm: Algorithm) -> Result<()> {
        if self.includes(algorithm) { Ok(()) } else { Err(Error::ResearchOnly { algorithm }) }
    }
}

/// A `postgres://` URL. It may hold a password, so its `Debug` does not show it.
#[derive(Clone)]
pub struct DatabaseUrl(pub(crate) String);

impl From<String> for DatabaseUrl {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DatabaseUrl").finish_non_exhaustive()
    }
}

#[test]
fn a_tokens_bodies_may_take_eight_messages_and_at_least_128_mebibytes() {
    let room = |mebibytes: usize| {
        let config = Config { max_message_bytes: mebibytes << 20, ..Config::new("unused".into()) };
        config.bytes_in_flight() >> 20
    };
    assert_eq!([4, 16, 17].map(room), [128, 128, 136]);
}
