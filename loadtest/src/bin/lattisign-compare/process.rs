//! Servers as child processes, and what /proc knows of them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, path::Path, sync::mpsc, thread};

use anyhow::{Context, Result, bail};
use lattisign_loadtest::{Target, read_token};
use lattisign_tls::ClientOptions;

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// The unit of times in /proc, which is fixed whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

/// A server, which is killed when this is dropped.
pub(crate) struct Process {
    child: Child,
    /// Where it listens, if it is lattisign.
    pub(crate) address: String,
}

impl Process {
    /// Starts a command, and waits for the first line of its output for which `ready` returns a
    /// value.
    pub(crate) fn start<T>(
        command: &mut Command,
        ready: impl Fn(&str) -> Option<T>,
    ) -> Result<(Self, T)> {
        let name = command.get_program().display().to_string();
        let (output, writer) = std::io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let process = Self { child, address: String::new() };
        // This closes our copies of the pipe, so that the end of the output means that the child
        // has exited.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .for_each(|line| _ = sender.send(line));
        });
        let (deadline, mut last) = (Instant::now() + START_TIMEOUT, String::new());
        while let Ok(line) = lines.recv_timeout(deadline - Instant::now()) {
            match ready(&line) {
                Some(found) => return Ok((process, found)),
                None => last = line,
            }
        }
        bail!("{name} did not start; its last line was {last:?}")
    }

    /// The user and system time of all its threads.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let stat = self.read("stat")?;
        // utime and stime are fields 14 and 15. The name, field 2, may hold spaces.
        let (_, after_name) = stat.rsplit_once(") ").context("bad stat in /proc")?;
        let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<u32>);
        Ok(TICK * ticks.sum::<Result<u32, _>>()?)
    }

    pub(crate) fn resident_bytes(&self) -> Result<u64> {
        self.memory("VmRSS:")
    }

    pub(crate) fn peak_resident_bytes(&self) -> Result<u64> {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> Result<u64> {
        let status = self.read("status")?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(kib.context("the server has ended")?.trim().parse::<u64>()? << 10)
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.child.id());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Returns the paths of a new self-signed certificate for loopback, and of its key.
pub(crate) fn write_certificate(directory: &Path) -> Result<(String, String)> {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let [certificate, key] =
        ["tls.crt", "tls.key"].map(|name| directory.join(name).display().to_string());
    fs::write(&certificate, certified.cert.pem())?;
    fs::write(&key, certified.signing_key.serialize_pem())?;
    Ok((certificate, key))
}

/// Starts `lattisign serve` on a free port, with `flags` and otherwise its default settings.
pub(crate) fn lattisign(
    binary: &Path,
    data_dir: &Path,
    flags: &[&str],
) -> Result<(Process, Target)> {
    lattisign_with_env(binary, data_dir, flags, &[])
}

pub(crate) fn lattisign_with_env(
    binary: &Path,
    data_dir: &Path,
    flags: &[&str],
    variables: &[(&str, &str)],
) -> Result<(Process, Target)> {
    let mut command = Command::new(binary);
    command.env_clear().envs(variables.iter().copied()).args([
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--log-format",
        "json",
    ]);
    command.args(flags).arg("--data-dir").arg(data_dir);
    let (mut process, address) = Process::start(&mut command, |line| {
        let event: serde_json::Value = serde_json::from_str(line).ok()?;
        let address = event["address"].as_str().filter(|_| event["message"] == "listening")?;
        Some(address.to_owned())
    })?;
    let token = read_token(&data_dir.join("admin.token"))?;
    // The certificate is self-signed, so it is its own CA.
    let ca_cert = flags.windows(2).find(|pair| pair[0] == "--tls-cert").map(|pair| pair[1].into());
    let url = format!("{}://{address}", if ca_cert.is_some() { "https" } else { "http" });
    let target = Target::with_tls_options(&url, &ClientOptions { ca_cert, ..Default::default() })?;
    process.address = address;
    Ok((process, target.with_token(&token)?))
}

/// Runs `start` on half of the CPUs, which the processes that it starts inherit, and then keeps
/// this thread on the other half until the guard is dropped.
#[cfg(target_os = "linux")]
pub(crate) fn on_separate_cpus<T>(start: impl FnOnce() -> Result<T>) -> Result<(T, impl Drop)> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    struct Restore(CpuSet);

    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = sched_setaffinity(None, &self.0);
        }
    }

    let all = Restore(sched_getaffinity(None)?);
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| all.0.is_set(cpu)).collect();
    anyhow::ensure!(cpus.len() >= 2, "this measurement needs two CPUs");
    let move_to = |cpus: &[usize]| {
        let mut set = CpuSet::new();
        cpus.iter().for_each(|&cpu| set.set(cpu));
        sched_setaffinity(None, &set)
    };
    let (ours, theirs) = cpus.split_at(cpus.len() / 2);
    move_to(theirs)?;
    let started = start()?;
    move_to(ours)?;
    Ok((started, all))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn on_separate_cpus<T>(_: impl FnOnce() -> Result<T>) -> Result<(T, Box<()>)> {
    bail!("this measurement needs Linux")
}
