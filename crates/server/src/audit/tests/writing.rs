use std::fs::{self, File};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

use super::support::{chains, check, key, signed};
use crate::audit::log::AuditLog;
use crate::audit::queue::{Queue, Timing, WRITE_HANGS};
use crate::audit::record::Encoded;
use crate::audit::sink::{Destination, Sink};
use crate::audit::verify::{Verifier, verify};
use crate::error::Code;

const TEST_TIMEOUT: Duration = Duration::from_secs(60);
const QUICK: Timing = Timing {
    write_timeout: TEST_TIMEOUT,
    sync_timeout: TEST_TIMEOUT,
    tick: Duration::from_millis(2),
    denial_interval: TEST_TIMEOUT,
    checkpoint_interval: TEST_TIMEOUT,
};

/// Lets a test fill or stall the disk under a real file.
#[derive(Default)]
struct Disk {
    max_file_size: AtomicUsize,
    writes: AtomicUsize,
    /// Writes hang while it is held.
    stall: Mutex<()>,
}

struct FaultySink(Destination, Arc<Disk>);

impl Sink for FaultySink {
    fn prepare(&mut self) -> io::Result<()> {
        self.0.prepare()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.writes.fetch_add(1, SeqCst);
        drop(self.1.stall.lock());
        let size = self.0.file().unwrap().metadata()?.len() as usize;
        match self.1.max_file_size.load(SeqCst).saturating_sub(size) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => self.0.write(&bytes[..room.min(bytes.len())]),
        }
    }

    fn discard_torn(&mut self, torn: usize) {
        self.0.discard_torn(torn);
    }

    fn file(&self) -> Option<&Arc<File>> {
        self.0.file()
    }
}

struct Fixture {
    log: AuditLog,
    disk: Arc<Disk>,
    path: PathBuf,
    _directory: TempDir,
}

impl Fixture {
    async fn new(timing: Timing) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("audit.log");
        let disk = Arc::new(Disk { max_file_size: usize::MAX.into(), ..Disk::default() });
        let sink = FaultySink(Destination::new(&path), disk.clone());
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
    tokio::time::timeout(TEST_TIMEOUT, wait).await.expect("the condition never held");
}

#[tokio::test]
async fn records_are_in_the_file_when_append_resolves() {
    let fixture = Fixture::new(QUICK).await;
    for count in 1..=3 {
        fixture.log.append([signed("a"), signed("b")]).await.unwrap();
        assert_eq!(fixture.records("sign").len(), 2 * count);
    }
    fixture.log.append([]).await.unwrap();
    drop(fixture.log.append([signed("of a cancelled call")]));
    fixture.log.close().await;
    assert_eq!(chains(&verify(Verifier::new(&key()), &[&fixture.path]).unwrap()), [(1, 9, true)]);
    assert_eq!(fixture.log.append([signed("a")]).await.unwrap_err().code(), Code::Unavailable);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fixture.path.metadata().unwrap()) & 0o077, 0);
}

#[tokio::test]
async fn waiting_records_share_a_write() {
    let fixture = Fixture::new(QUICK).await;
    let stall = fixture.disk.stall.lock();
    let appends: Vec<_> = (0..100).map(|_| fixture.log.append([signed("k")])).collect();
    drop(stall);
    assert!(join_all(appends).await.iter().all(Result::is_ok));
    assert!(fixture.disk.writes.load(SeqCst) <= 3);
    assert_eq!(chains(&check(&[fixture.text()])), [(1, 101, false)]);
}

#[tokio::test]
async fn a_full_disk_refuses_and_recovers_by_itself() {
    let sample = Fixture::new(QUICK).await;
    sample.log.append([signed("k")]).await.unwrap();
    let line = sample.text().lines().last().unwrap().len() + 1;
    for (room, kept) in [(0, 0), (9, 0), (line - 1, 1), (line, 1), (2 * line - 2, 1)] {
        let fixture = Fixture::new(QUICK).await;
        fixture.disk.max_file_size.store(fixture.text().len() + room, SeqCst);
        assert!(fixture.log.append([signed("k"); 3]).await.is_err());
        assert!(fixture.log.append([signed("k")]).await.is_err());

        // The log must not resume when there is room for only a few lines.
        fixture.disk.max_file_size.fetch_add(3 * line, SeqCst);
        let writes = fixture.disk.writes.load(SeqCst);
        until(|| fixture.disk.writes.load(SeqCst) > writes + 6).await;
        assert_eq!(fixture.log.queue.fault(), Some(io::ErrorKind::StorageFull.to_string()));

        fixture.disk.max_file_size.store(usize::MAX, SeqCst);
        until(|| fixture.log.check().is_ok()).await;
        fixture.log.append([signed("k")]).await.unwrap();
        fixture.log.close().await;
        assert_eq!(chains(&check(&[fixture.text()])), [(1, 4 + kept, true)]);
        assert_eq!(fixture.records("audit.resume")[0]["count"], 4 - kept);
    }
}

#[tokio::test]
#[allow(clippy::await_holding_lock, reason = "the lock is the hang")]
async fn a_sink_that_hangs_gives_errors_and_recovers_by_itself() {
    let fixture = Fixture::new(Timing { write_timeout: Duration::from_millis(200), ..QUICK }).await;
    until(|| fixture.log.queue.fault().is_none()).await;
    let stall = fixture.disk.stall.lock();
    assert_eq!(fixture.log.append([signed("k")]).await.unwrap_err().code(), Code::Unavailable);
    until(|| fixture.log.queue.fault().as_deref() == Some(WRITE_HANGS)).await;
    assert!(fixture.log.append([signed("k")]).await.is_err());
    drop(stall);
    until(|| fixture.log.queue.fault().is_none() && fixture.text().contains("audit.resume")).await;

    let _stall = fixture.disk.stall.lock();
    fixture.log.close().await;
    assert!(!chains(&check(&[fixture.text()]))[0].2);
}

#[tokio::test]
async fn the_queue_is_bounded() {
    let queue = Arc::new(Queue::new(QUICK));
    let megabyte = Encoded { bytes: vec![b' '; 1 << 20], lengths: vec![1 << 20] };
    let accepted = (0..100).filter(|_| queue.push(&megabyte, TEST_TIMEOUT).is_some()).count();
    assert_eq!(accepted, 16);
    queue.take(Encoded::default());
    assert_eq!(queue.fault(), None);
}

#[tokio::test]
async fn a_file_that_is_moved_or_deleted_is_reopened() {
    let fixture = Fixture::new(QUICK).await;
    let moved = fixture.path.with_extension("1");
    fs::rename(&fixture.path, &moved).unwrap();
    fixture.log.append([signed("k")]).await.unwrap();
    assert_eq!(
        chains(&verify(Verifier::new(&key()), &[&fixture.path, &moved]).unwrap()),
        [(1, 2, false)]
    );
    assert_eq!(chains(&check(&[fixture.text()]).partial()), [(2, 2, false)]);
    fs::remove_file(&fixture.path).unwrap();
    fixture.log.append([signed("k")]).await.unwrap();
    assert_eq!(chains(&check(&[fixture.text()]).partial()), [(3, 3, false)]);

    let (directory, elsewhere) = (fixture.path.parent().unwrap(), TempDir::new().unwrap());
    fs::rename(directory, elsewhere.path().join("gone")).unwrap();
    until(|| fixture.log.queue.fault().is_some()).await;
    fs::create_dir(directory).unwrap();
    until(|| fixture.log.queue.fault().is_none()).await;
    assert_eq!(chains(&check(&[fixture.text()]).partial()), [(4, 4, false)]);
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
    assert_eq!(chains(&verify(Verifier::new(&key()), &[&path]).unwrap()), [(1, 2, true); 2]);

    let error = AuditLog::open(&path.join("below"), key()).await.err().unwrap().to_string();
    assert!(error.contains("audit.log") && error.contains("os error"), "{error}");
}

#[tokio::test]
async fn denials_are_counted() {
    let fixture = Fixture::new(QUICK).await;
    (0..1000).for_each(|_| fixture.log.count_denial("sign", Code::Unauthenticated));
    fixture.log.close().await;
    let [summary] = &fixture.records("sign")[..] else { panic!("{}", fixture.text()) };
    assert_eq!([&summary["who"], &summary["outcome"]], ["unknown", "UNAUTHENTICATED"]);
    assert_eq!(summary["count"], 1000);

    let periodic = Fixture::new(Timing { denial_interval: QUICK.tick, ..QUICK }).await;
    periodic.log.count_denial("sign", Code::Unauthenticated);
    until(|| periodic.text().contains(r#""count":1,"#)).await;
}

#[tokio::test]
async fn a_failed_sync_is_an_outage() {
    let fixture = Fixture::new(QUICK).await;
    fixture.log.queue.fail("cannot sync".into());
    until(|| fixture.log.queue.fault().is_none()).await;
    assert_eq!(fixture.records("audit.resume")[0]["detail"], "cannot sync");
}
