//! Searches the server's memory for keys, through /proc.

use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use super::*;
use crate::api::{Rpc::*, Via::*, bytes};
use crate::harness::{expect, until};

struct Memory {
    maps: File,
    contents: File,
}

/// A running server lets no other process of its user open its memory. So the test opens it while
/// the server still waits for its settings, which come through a pipe.
fn serve_with_open_memory(flags: &str) -> (Server, Memory) {
    let home = Home::new();
    expect(0, home.command("mkfifo").arg("settings"));
    let (pipe, id) = (home.path("settings"), home.path("id"));
    let opening = std::thread::spawn(move || {
        let _until_opened = File::options().write(true).open(pipe).unwrap();
        let id = std::fs::read_to_string(id).unwrap();
        let open = |name| File::open(format!("/proc/{}/{name}", id.trim())).unwrap();
        Memory { maps: open("maps"), contents: open("mem") }
    });
    let server = serve_after(home, "echo $$ > id", &format!("--config settings {flags}"));
    (server, opening.join().unwrap())
}

impl Memory {
    /// Whether either half of a secret of 32 bytes is anywhere that the server can write.
    fn holds(&self, secret: &[u8]) -> bool {
        (&self.maps).rewind().unwrap();
        let maps = std::io::read_to_string(&self.maps).unwrap();
        let (first, second) = secret.split_at(16);
        let (mut block, zeros) = (vec![0; 4096 + 15], vec![0; 4096 + 15]);
        maps.lines().filter(|mapping| mapping.contains(" rw")).any(|mapping| {
            let (from, to) = mapping.split_once(' ').unwrap().0.split_once('-').unwrap();
            let [from, to] = [from, to].map(|address| u64::from_str_radix(address, 16).unwrap());
            (from..to).step_by(4096).any(|address| {
                // The mapping may have shrunk or been unmapped since it was listed.
                let read = self.contents.read_at(&mut block, address).unwrap_or(0);
                let begins = |window: &[u8]| {
                    window[0] == first[0] && window == first
                        || window[0] == second[0] && window == second
                };
                block[..read] != zeros[..read] && block[..read].windows(16).any(begins)
            })
        })
    }
}

/// Creates a key and signs with it, singly and in a batch. Returns its seed, and the secret K of
/// its expanded form.
async fn used_key(server: &Server, name: &str) -> (Vec<u8>, Vec<u8>) {
    server.ok(Http, CreateKey, json!({"name": name, "exportable": true})).await;
    // The export is fetched as JSON, so that no network buffer holds the raw bytes.
    let exported: Value = server.ok(Http, ExportKey, json!({"key": name})).await;
    let request = json!({"key": name, "message": ""});
    server.ok(Grpc, SignBatch, json!({"requests": vec![&request; 100]})).await;
    server.ok(Http, Sign, request).await;
    (bytes(&exported["seed"]), bytes(&exported["private_key"])[32..64].to_vec())
}

#[tokio::test]
async fn an_evicted_key_leaves_no_expanded_secret_and_a_destroyed_one_no_seed() {
    // The cache has room for one ML-DSA-65 key.
    let (server, memory) =
        serve_with_open_memory("--precompute-budget 80KiB --destruction-delay 0");
    let (seed, expanded) = used_key(&server, "evicted").await;
    assert!(memory.holds(&seed) && memory.holds(&expanded), "the search misses a live key");
    server.sign("default").await;
    assert!(!memory.holds(&expanded));
    assert!(memory.holds(&seed));

    let (cached_seed, cached_expanded) = used_key(&server, "cached").await;
    for key in ["evicted", "cached"] {
        server.ok(Http, DestroyKey, json!({"key": key})).await;
    }
    until("the destructions", async || server.metric("lattisign_keys", &[]).await == 1.0).await;
    assert_eq!(
        [seed, cached_seed, cached_expanded].map(|secret| memory.holds(&secret)),
        [false; 3]
    );
}

#[test]
fn a_crash_dumps_no_core() {
    let server = serve_after(Home::new(), "ulimit -c $(ulimit -H -c)", "");
    let limits = server.proc("limits");
    let line = limits.lines().find(|line| line.starts_with("Max core file size")).unwrap();
    assert_eq!(line.split_whitespace().skip(4).take(2).collect::<Vec<_>>(), ["0", "0"]);
    server.signal("ABRT");
    let status = server.wait();
    assert_eq!((status.signal(), status.core_dumped()), (Some(6), false));
}
