//! `lattisign-loadtest`: puts load on a server, and reports throughput and latency.

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::builder::RangedU64ValueParser as Ranged;
use clap::{CommandFactory, Parser, ValueEnum};
use lattisign_loadtest::{Load, Mix, Operation, Protocol, Report, Shape, Target, Workload};
use lattisign_proto::MAX_BATCH_ITEMS;
use tokio::runtime::Builder;
use zeroize::Zeroizing;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Puts load on a lattisign server, checks its replies, and reports throughput and latency.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 success, 1 a reply was wrong, 2 anything else.")]
struct Args {
    /// The key to use
    #[arg(long, value_name = "NAME", default_value = "default")]
    key: String,
    /// What to ask for [default: sign, or decapsulate with a KEM key]
    #[arg(long, ignore_case = true)]
    operation: Option<Operations>,
    /// How many calls in 100 sign, in a mix [default: 50]
    #[arg(long, value_name = "N", value_parser = Ranged::<u8>::new().range(0..=100))]
    sign_percent: Option<u8>,
    /// How calls travel
    #[arg(long, default_value = "grpc", ignore_case = true)]
    transport: Transport,
    /// Operations in each batch [default: 64]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = Ranged::<usize>::new().range(1..=MAX_BATCH_ITEMS as u64))]
    batch_size: Option<usize>,
    /// The length of each message, such as 32 or 4MiB [default: 32]
    #[arg(long, value_name = "SIZE")]
    message_bytes: Option<ByteSize>,

    /// Operations a second, in an open loop; several, with commas, make a sweep [default: a closed
    /// loop]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = rate, help_heading = "Load")]
    rate: Vec<f64>,
    /// The most calls in flight [default: 64, or 256 with --rate]
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Load")]
    concurrency: Option<usize>,
    /// Connections that gRPC calls share; over HTTP each call in flight has its own
    #[arg(long, value_name = "N", default_value = "4", value_parser = count(), help_heading = "Load")]
    connections: usize,
    /// How long to measure, at each rate
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    #[arg(help_heading = "Load")]
    duration: Duration,
    /// Stop measuring early, after this many calls
    #[arg(long, value_name = "N", value_parser = Ranged::<u64>::new().range(1..))]
    #[arg(help_heading = "Load")]
    calls: Option<u64>,
    /// Load before measuring
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    #[arg(help_heading = "Load")]
    warmup: Duration,
    /// How long to wait for the last replies
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    #[arg(help_heading = "Load")]
    drain: Duration,
    /// Threads that generate the load
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Load")]
    #[arg(value_parser = Ranged::<usize>::new().range(1..=256))]
    threads: usize,

    /// The most signatures or encapsulations to check, from all through each run
    #[arg(long, value_name = "N", default_value = "1000", value_parser = count())]
    #[arg(help_heading = "Results")]
    sample: usize,
    /// Print an array with an object for each run
    #[arg(long, help_heading = "Results")]
    json: bool,
    /// Draw latency against load, in a new file or over an SVG
    #[arg(long, value_name = "FILE.svg", requires = "rate", help_heading = "Results")]
    plot: Option<PathBuf>,
    /// Show no progress
    #[arg(long, help_heading = "Results")]
    quiet: bool,

    /// The server's URL
    #[arg(long, value_name = "URL", env = "LATTISIGN_SERVER", help_heading = "Connection")]
    #[arg(default_value = "http://127.0.0.1:7420")]
    server: String,
    /// A file with the token [default: the token in LATTISIGN_TOKEN; then, for a server on
    /// loopback, admin.token in the data directory]
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    token_file: Option<PathBuf>,
    /// The local server's data directory, if it is not the usual one
    #[arg(long, value_name = "DIR", env = "LATTISIGN_DATA_DIR", help_heading = "Connection")]
    data_dir: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Connection")]
    tls: lattisign_tls::ClientOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Operations {
    Sign,
    Verify,
    Encapsulate,
    Decapsulate,
    Mix,
}

#[derive(Clone, Copy, ValueEnum)]
enum Transport {
    Grpc,
    GrpcStream,
    GrpcBatch,
    Http,
    HttpBatch,
}

fn count() -> Ranged<usize> {
    Ranged::new().range(1..=100_000)
}

fn rate(text: &str) -> Result<f64> {
    let rate = text.trim().parse()?;
    ensure!((0.1..=1e8).contains(&rate), "a rate is from 0.1 to 100000000");
    Ok(rate)
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).context("expected a number of seconds from 0 to 86400")
}

/// Refuses to overwrite anything but an SVG, so that a mistyped path cannot destroy a token or a
/// key.
fn ensure_plot_may_replace(path: &Path) -> Result<()> {
    if !fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0) {
        return Ok(());
    }
    let mut head = Zeroizing::new(Vec::with_capacity(4096));
    fs::File::open(path)
        .and_then(|file| file.take(4096).read_to_end(&mut head))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
    // A declaration, a document type and comments may come before the root element.
    let root = head.strip_prefix(b"<").and_then(|tags| {
        tags.split(|&byte| byte == b'<').find(|tag| !matches!(tag, [b'?' | b'!', ..]))
    });
    ensure!(
        root.is_some_and(|tag| tag.starts_with(b"svg")),
        "{} exists and is not an SVG: give --plot another file",
        path.display()
    );
    Ok(())
}

impl Args {
    fn target(&self) -> Result<Target> {
        let target = Target::with_tls_options(&self.server, &self.tls)?;
        let data_dir = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("lattisign")));
        target.find_token(self.token_file.as_deref(), data_dir.as_deref())
    }

    fn shape(&self) -> Result<Shape> {
        let batch = Some(self.batch_size.unwrap_or(64));
        let (protocol, batch) = match self.transport {
            Transport::Grpc => (Protocol::Grpc, None),
            Transport::GrpcStream => (Protocol::GrpcStream, None),
            Transport::GrpcBatch => (Protocol::Grpc, batch),
            Transport::Http => (Protocol::Http, None),
            Transport::HttpBatch => (Protocol::Http, batch),
        };
        ensure!(
            batch.is_some() || self.batch_size.is_none(),
            "--batch-size needs --transport grpc-batch or http-batch"
        );
        let mix = match (self.operation, self.sign_percent) {
            (Some(Operations::Mix), percent) => percent.map_or(Mix::Even, Mix::SignPercent),
            (_, Some(_)) => anyhow::bail!("--sign-percent needs --operation mix"),
            (None, None) => Mix::Private,
            (Some(Operations::Sign), None) => Mix::Only(Operation::Sign),
            (Some(Operations::Verify), None) => Mix::Only(Operation::Verify),
            (Some(Operations::Encapsulate), None) => Mix::Only(Operation::Encapsulate),
            (Some(Operations::Decapsulate), None) => Mix::Only(Operation::Decapsulate),
        };
        let message_bytes = self.message_bytes.map(|size| size.as_u64().try_into()).transpose()?;
        Ok(Shape { key: self.key.clone(), protocol, batch, message_bytes, mix, calls: self.calls })
    }

    fn load(&self, rate: Option<f64>) -> Load {
        let Self { connections, warmup, duration, calls, drain, sample, .. } = *self;
        let concurrency = self.concurrency.unwrap_or(if rate.is_some() { 256 } else { 64 });
        Load { rate, concurrency, connections, warmup, duration, calls, drain, sample }
    }

    /// Adds to `reports` as it goes, so that a sweep that is cut short still shows what it saw.
    async fn measure(&self, reports: &mut Vec<Report>) -> Result<()> {
        ensure!(!self.duration.is_zero(), "--duration must be more than 0");
        self.plot.as_deref().map_or(Ok(()), ensure_plot_may_replace)?;
        let target = self.target()?;
        let workload = Arc::new(Workload::prepare(&target, &self.shape()?).await?);
        let closed_loop = self.rate.is_empty().then_some(None);
        for rate in self.rate.iter().copied().map(Some).chain(closed_loop) {
            let (load, progress) = (self.load(rate), self.progress(rate));
            reports.push(lattisign_loadtest::run(&target, &workload, &load, progress).await?);
        }
        Ok(())
    }

    fn progress(&self, rate: Option<f64>) -> impl FnMut(u64, u64) {
        let at = rate.map(|rate| format!("at {rate}/s, ")).unwrap_or_default();
        let (mut second, mut good_before) = (0, 0);
        move |good, failed| {
            second += 1;
            let (total, lately) = (self.duration.as_secs_f64(), good - good_before);
            // The last replies come after the end.
            let second = f64::from(second).min(total);
            self.show(&format!(
                "{at}{second} of {total} s: {lately} good a second, {failed} failed"
            ));
            good_before = good;
        }
    }

    /// On a terminal each line replaces the last, and an empty one clears it.
    fn show(&self, line: &str) {
        let _ = match (self.quiet, io::stderr().is_terminal()) {
            (false, true) => write!(io::stderr(), "\r\x1b[K{line}"),
            (false, false) if !line.is_empty() => writeln!(io::stderr(), "{line}"),
            _ => Ok(()),
        };
    }

    fn publish(&self, reports: &[Report]) -> Result<()> {
        let text = if self.json {
            serde_json::to_string_pretty(reports)? + "\n"
        } else {
            lattisign_loadtest::table(reports)
        };
        io::stdout().write_all(text.as_bytes())?;
        if let Some((path, svg)) =
            self.plot.as_ref().zip(lattisign_loadtest::latency_against_load(reports))
        {
            // The file is checked again, because a sweep can take hours.
            ensure_plot_may_replace(path)?;
            fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
        }
        ensure!(reports.iter().all(|report| report.good.count > 0), "a run had no good reply");
        Ok(())
    }

    fn run(&self, reports: &mut Vec<Report>) -> Result<()> {
        let mut runtime = match self.threads {
            1 => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        let measured = runtime
            .worker_threads(self.threads)
            .enable_all()
            .build()?
            .block_on(self.measure(reports));
        self.show("");
        if reports.is_empty() { measured } else { measured.and(self.publish(reports)) }
    }
}

/// Each variable chooses the server or its credentials, so none may fall back to its default unseen.
fn check_variables() -> Result<()> {
    for variable in Args::command().get_arguments().filter_map(clap::Arg::get_env) {
        let is_empty = std::env::var_os(variable).is_some_and(|value| value.is_empty());
        ensure!(!is_empty, "{} is set but empty; give it a value, or unset it", variable.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    let mut reports = Vec::new();
    let outcome = check_variables().and_then(|()| Args::parse().run(&mut reports));
    let (status, message) = match outcome {
        _ if reports.iter().any(|report| !report.wrong.is_empty()) => {
            (1, "a reply was wrong".into())
        }
        Err(error) => (2, format!("{error:#}")),
        Ok(()) => return ExitCode::SUCCESS,
    };
    let _ = writeln!(io::stderr(), "error: {message}");
    ExitCode::from(status)
}
