use std::fs::{self, File};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, path::PathBuf};

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

use super::*;

const PATIENT: Duration = Duration::from_secs(60);
const QUICK: Timing =
    Timing { write: PATIENT, sync: PATIENT, tick: Duration::from_millis(2), denials: PATIENT };

/// What a test can do to the disk under a real file.
#[derive(Default)]
struct Disk {
    largest_file: AtomicUsize,
    writes: AtomicUsize,
    /// Writes hang while it is held.
    gate: Mutex<()>,
}

struct OnDisk(Destination, Arc<Disk>);

impl Sink for OnDisk {
    fn prepare(&mut self) -> io::Result<()> {
        self.0.prepare()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.writes.fetch_add(1, SeqCst);
        drop(self.1.gate.lock());
        let size = self.0.file().unwrap().metadata()?.len() as usize;
        match self.1.largest_file.load(SeqCst).saturating_sub(size) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => self.0.write(&bytes[..room.min(bytes.len())]),
        }
    }

    fn abandon(&mut self, torn: usize) {
        self.0.abandon(torn);
    }

    fn file(&self) -> Option<&Arc<File>> {
        self.0.file()
    }
}

struct Bench {
    log: AuditLog,
    disk: Arc<Disk>,
    path: PathBuf,
    _directory: TempDir,
}

impl Bench {
    async fn new(timing: Timing) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("audit.log");
        let disk = Arc::new(Disk { largest_file: usize::MAX.into(), ..Disk::default() });
        let sink = OnDisk(Destination::new(&path), disk.clone());
        let log = AuditLog::start(sink, key(), timing).await.unwrap();
        Self { log, disk, path, _directory: directory }
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn records(&self, action: &str) -> Vec<Value> {
        let text = self.text();
        let all = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        all.filter(|record| record["action"] == action).collect()
    }
}

async fn until(mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(QUICK.tick).await;
        }
    };
    tokio::time::timeout(PATIENT, wait).await.expect("it never happened");
}

#[tokio::test]
async fn records_are_in_the_file_when_append_resolves() {
    let bench = Bench::new(QUICK).await;
    for count in 1..=3 {
        bench.log.append([signed("a"), signed("b")]).await.unwrap();
        assert_eq!(bench.records("sign").len(), 2 * count);
    }
    bench.log.append([]).await.unwrap();
    drop(bench.log.append([signed("of a cancelled call")]));
    bench.log.close().await;
    assert_eq!(chains(&verify(&key(), &[&bench.path]).unwrap()), [(1, 9, true)]);
    assert_eq!(bench.log.append([signed("a")]).await.unwrap_err().code(), Code::Unavailable);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&bench.path.metadata().unwrap()) & 0o077, 0);
}

#[tokio::test]
async fn waiting_records_share_a_write() {
    let bench = Bench::new(QUICK).await;
    let gate = bench.disk.gate.lock();
    let appends: Vec<_> = (0..100).map(|_| bench.log.append([signed("k")])).collect();
    drop(gate);
    assert!(join_all(appends).await.iter().all(Result::is_ok));
    assert!(bench.disk.writes.load(SeqCst) <= 3);
    assert_eq!(chains(&check(&[bench.text()])), [(1, 101, false)]);
}

#[tokio::test]
async fn a_full_disk_refuses_and_recovers_unaided() {
    let sample = Bench::new(QUICK).await;
    sample.log.append([signed("k")]).await.unwrap();
    let line = sample.text().lines().last().unwrap().len() + 1;
    for (room, kept) in [(0, 0), (9, 0), (line - 1, 1), (line, 1), (2 * line - 2, 1)] {
        let bench = Bench::new(QUICK).await;
        bench.disk.largest_file.store(bench.text().len() + room, SeqCst);
        assert!(bench.log.append([signed("k"); 3]).await.is_err());
        assert!(bench.log.append([signed("k")]).await.is_err());

        // Room for a line or two is no recovery.
        bench.disk.largest_file.fetch_add(3 * line, SeqCst);
        let writes = bench.disk.writes.load(SeqCst);
        until(|| bench.disk.writes.load(SeqCst) > writes + 6).await;
        assert_eq!(bench.log.fault(), Some(io::ErrorKind::StorageFull.to_string()));

        bench.disk.largest_file.store(usize::MAX, SeqCst);
        until(|| bench.log.check().is_ok()).await;
        bench.log.append([signed("k")]).await.unwrap();
        bench.log.close().await;
        assert_eq!(chains(&check(&[bench.text()])), [(1, 4 + kept, true)]);
        assert_eq!(bench.records("audit.resume")[0]["count"], 4 - kept);
    }
}

#[tokio::test]
#[allow(clippy::await_holding_lock, reason = "the lock is the hang")]
async fn a_sink_that_hangs_gives_errors_and_recovers_unaided() {
    let bench = Bench::new(Timing { write: Duration::from_millis(200), ..QUICK }).await;
    until(|| bench.log.fault().is_none()).await;
    let gate = bench.disk.gate.lock();
    assert_eq!(bench.log.append([signed("k")]).await.unwrap_err().code(), Code::Unavailable);
    until(|| bench.log.fault().as_deref() == Some(queue::HANGS)).await;
    assert!(bench.log.append([signed("k")]).await.is_err());
    drop(gate);
    until(|| bench.log.fault().is_none() && bench.text().contains("audit.resume")).await;

    let _gate = bench.disk.gate.lock();
    bench.log.close().await;
    assert!(!chains(&check(&[bench.text()]))[0].2);
}

#[test]
fn the_queue_is_bounded() {
    let queue = Queue::new(QUICK);
    let megabyte = record::Encoded { bytes: vec![b' '; 1 << 20], lengths: vec![1 << 20] };
    let accepted = (0..100).filter(|_| queue.push(&megabyte).is_ok()).count();
    assert_eq!(accepted, 16);
    queue.take();
    assert_eq!(queue.fault(), None);
}

#[tokio::test]
async fn a_file_that_is_moved_or_deleted_is_reopened() {
    let bench = Bench::new(QUICK).await;
    let moved = bench.path.with_extension("1");
    fs::rename(&bench.path, &moved).unwrap();
    bench.log.append([signed("k")]).await.unwrap();
    assert_eq!(chains(&verify(&key(), &[&bench.path, &moved]).unwrap()), [(1, 2, false)]);
    assert_eq!(chains(&check(&[bench.text()]).partial()), [(2, 2, false)]);
    fs::remove_file(&bench.path).unwrap();
    bench.log.append([signed("k")]).await.unwrap();
    assert_eq!(chains(&check(&[bench.text()]).partial()), [(3, 3, false)]);

    let (directory, elsewhere) = (bench.path.parent().unwrap(), TempDir::new().unwrap());
    fs::rename(directory, elsewhere.path().join("gone")).unwrap();
    until(|| bench.log.fault().is_some()).await;
    fs::create_dir(directory).unwrap();
    until(|| bench.log.fault().is_none()).await;
    assert_eq!(chains(&check(&[bench.text()]).partial()), [(4, 4, false)]);
}

#[tokio::test]
async fn a_restart_begins_on_a_new_line() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("audit.log");
    fs::write(&path, r#"{"v":1,"cha"#).unwrap();
    for _ in 0..2 {
        AuditLog::start(Destination::new(&path), key(), QUICK).await.unwrap().close().await;
    }
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 5);
    assert_eq!(chains(&verify(&key(), &[&path]).unwrap()), [(1, 2, true); 2]);

    let error = AuditLog::open(&path.join("below"), key()).await.err().unwrap().to_string();
    assert!(error.contains("audit.log") && error.contains("os error"), "{error}");
}

#[tokio::test]
async fn denials_are_counted() {
    let bench = Bench::new(QUICK).await;
    (0..1000).for_each(|_| bench.log.count_denial("sign", Code::Unauthenticated));
    bench.log.close().await;
    let [summary] = &bench.records("sign")[..] else { panic!("{}", bench.text()) };
    assert_eq!([&summary["who"], &summary["outcome"]], ["unknown", "UNAUTHENTICATED"]);
    assert_eq!(summary["count"], 1000);

    let periodic = Bench::new(Timing { denials: QUICK.tick, ..QUICK }).await;
    periodic.log.count_denial("sign", Code::Unauthenticated);
    until(|| periodic.text().contains(r#""count":1,"#)).await;
}

#[tokio::test]
async fn a_failed_sync_is_an_outage() {
    let bench = Bench::new(QUICK).await;
    bench.log.queue.fail("cannot sync".into());
    until(|| bench.log.fault().is_none()).await;
    assert_eq!(bench.records("audit.resume")[0]["detail"], "cannot sync");
}
