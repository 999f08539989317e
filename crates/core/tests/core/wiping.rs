//! No secret outlives its key: not on the heap, in a thread's scratch space, or on its stack.
//!
//! The test starts itself again as a child process, which uses keys on one thread, and searches the
//! child's memory from outside.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};

use lattisign_core::Randomness::Deterministic;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, SignRequest, sign_batch};
use sha2::{Digest, Sha256};
use sha3::digest::{ExtendableOutput, XofReader};
use sha3::{Sha3_256, Shake256};
use zeroize::Zeroizing;

const CHILD_BACKEND: &str = "LATTISIGN_TEST_CHILD_BACKEND";
const MU: [u8; 64] = [3; 64];

/// The 16-byte pieces of secrets to search for, each with the name of its secret.
type Needles = HashMap<[u8; 16], String>;

#[test]
fn no_secret_outlives_its_key() {
    if let Ok(backend) = std::env::var(CHILD_BACKEND) {
        return run_as_child(backend.parse().unwrap());
    }
    let needles: Vec<_> = algorithms().map(secrets_of).collect();
    for backend in crate::backends() {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", "wiping::no_secret_outlives_its_key"])
            .env(CHILD_BACKEND, backend.name())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pauses = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut search_at_pause = |needles| {
            assert_eq!(pauses.next().unwrap().unwrap(), "paused");
            let found = search(child.id(), needles);
            writeln!(child.stdin.as_ref().unwrap()).unwrap();
            found
        };
        for (algorithm, needles) in algorithms().zip(&needles) {
            assert!(
                !search_at_pause(needles).is_empty(),
                "the search misses a live {algorithm} key"
            );
            assert_eq!(search_at_pause(needles), [""; 0], "{algorithm} on {backend}");
        }
        assert!(child.wait().unwrap().success());
    }
}

/// Returns one algorithm from each family of code.
fn algorithms() -> impl Iterator<Item = Algorithm> {
    let names = [
        "ML-DSA-65",
        "Dilithium5-AES",
        "Dilithium-R2-IV",
        "MLDSA44-Ed25519-SHA512",
        "ML-KEM-768",
        "Kyber1024-90s",
        "GCKSign-V",
        "BLISS-B-IV",
    ];
    names.into_iter().filter_map(|name| match name.parse() {
        Err(_) if !cfg!(feature = "hybrid") => None,
        parsed => Some(parsed.unwrap()),
    })
}

fn key_of(algorithm: Algorithm, backend: Backend) -> PrivateKey {
    let mut state = algorithm.index() as u64 + 1;
    let mut bytes = Zeroizing::new(vec![0; algorithm.seed_len().unwrap_or(64)]);
    for byte in bytes.iter_mut() {
        state = state.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
        *byte = state as u8;
    }
    match algorithm.seed_len() {
        Some(_) => PrivateKey::from_seed(algorithm, &bytes).unwrap(),
        None => PrivateKey::from_bytes(algorithm, &bytes, backend).unwrap(),
    }
}

fn run_as_child(backend: Backend) {
    let pause = || {
        eprintln!("paused");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    };
    for algorithm in algorithms() {
        let key = key_of(algorithm, backend);
        let imported = PrivateKey::from_bytes(algorithm, &key.to_bytes(backend), backend);
        let (imported, held) = (imported.unwrap(), key.precompute(backend));
        pause();
        if let Some(pem) = key.to_pem() {
            PrivateKey::from_pem(std::str::from_utf8(&pem).unwrap(), backend).unwrap();
        }
        if algorithm.is_kem() {
            let encapsulated = held.public().encapsulate_with(&[1; 32]).unwrap();
            imported.decapsulate(&encapsulated.ciphertext, backend).unwrap();
            held.decapsulate(&encapsulated.ciphertext).unwrap();
        } else {
            let input = if algorithm.is_ml_dsa() { Input::Mu(&MU) } else { Input::message(b"") };
            imported.sign(input, Deterministic, backend).unwrap();
            held.sign(input, Deterministic).unwrap();
            sign_batch(&[SignRequest { key: &held, input, randomness: Deterministic }; 9]);
        }
        drop((key, imported, held));
        pause();
    }
}

fn secrets_of(algorithm: Algorithm) -> Needles {
    let backend = Backend::detect();
    let key = key_of(algorithm, backend);
    let (private, public) = (key.to_bytes(backend), key.public_key(backend));
    let mut secrets = vec![("seed", key.seed().unwrap_or(&[]).to_vec()), ("key", private.to_vec())];
    if let Ok(encapsulated) = public.precompute(backend).encapsulate_with(&[1; 32]) {
        secrets.push(("shared secret", encapsulated.shared_secret.to_vec()));
        let entries = fields(&private[..384], 12).flat_map(|entry| (entry as i16).to_le_bytes());
        secrets.push(("unpacked ŝ", entries.collect()));
    }
    if algorithm == Algorithm::ML_DSA_65 {
        secrets.push(("ρ′", shake(&[key.seed().unwrap(), &[6, 5]], 96).split_off(32)));
        let mask_seed = shake(&[&private[32..64], &[0; 32], &MU], 64);
        // These are the first polynomials of the masks of the first three attempts. Even the
        // accepted y is never published.
        for kappa in [0, 5, 10] {
            let stream = shake(&[&mask_seed, &[kappa, 0]], 640);
            let y = fields(&stream, 20).flat_map(|field| ((1 << 19) - field).to_le_bytes());
            secrets.extend([("y", y.collect()), ("the stream of y", stream)]);
        }
        let t0 = fields(&private[private.len() - 416..], 13);
        secrets.push(("t₀", t0.flat_map(|field| (4096 - field).to_le_bytes()).collect()));
        secrets.push(("ρ″", mask_seed));
    }

    let public = public.as_bytes();
    let hashes =
        [shake(&[public], 64), Sha3_256::digest(public).to_vec(), Sha256::digest(public).to_vec()];
    let known = [public, &hashes.concat()].concat();
    let mut needles = Needles::new();
    for (name, bytes) in secrets {
        for piece in bytes.as_chunks::<16>().0 {
            let is_varied = piece.iter().collect::<std::collections::HashSet<_>>().len() >= 8;
            if is_varied && !known.windows(16).any(|window| window == piece) {
                needles.insert(*piece, name.into());
            }
        }
    }
    needles
}

fn shake(parts: &[&[u8]], len: usize) -> Vec<u8> {
    let (mut sponge, mut out) = (Shake256::default(), vec![0; len]);
    parts.iter().for_each(|part| sha3::digest::Update::update(&mut sponge, part));
    sponge.finalize_xof().read(&mut out);
    out
}

fn fields(bytes: &[u8], bits: usize) -> impl Iterator<Item = i32> {
    let bit = |n: usize| i32::from(bytes[n / 8] >> (n % 8) & 1);
    (0..256).map(move |n| (0..bits).map(|b| bit(bits * n + b) << b).sum())
}

/// Returns the secrets in the writable memory of a process, and where they are.
fn search(process: u32, needles: &Needles) -> Vec<String> {
    let memory = File::open(format!("/proc/{process}/mem")).unwrap();
    let maps = std::fs::read_to_string(format!("/proc/{process}/maps")).unwrap();
    // This table of prefixes filters the windows first, because hashing every one would take
    // minutes in an unoptimized build.
    let mut starts = vec![false; 1 << 24];
    let start =
        |bytes: &[u8]| (bytes[0] as usize) << 16 | (bytes[1] as usize) << 8 | bytes[2] as usize;
    needles.keys().for_each(|needle| starts[start(needle)] = true);

    let mut found = Vec::new();
    for mapping in maps.lines().filter(|mapping| mapping.contains(" rw")) {
        let (from, to) = mapping.split_once(' ').unwrap().0.split_once('-').unwrap();
        let [from, to] = [from, to].map(|address| u64::from_str_radix(address, 16).unwrap());
        let mut bytes = vec![0; (to - from) as usize + 15];
        memory.read_exact_at(&mut bytes[..(to - from) as usize], from).unwrap();
        let pages = (0..bytes.len() - 15).step_by(4096).map(|at| &bytes[at..at + 4096 + 15]);
        for window in pages.filter(|page| *page != [0; 4096 + 15]).flat_map(|page| page.windows(16))
        {
            if starts[start(window)]
                && let Some(name) = needles.get(window)
            {
                found.push(format!("{name} in {mapping}"));
            }
        }
    }
    found.dedup();
    found
}
