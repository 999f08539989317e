//! Checks how much stack operations take, and that they leave it zeroed. This is a separate test
//! binary, so that CI can cheaply build it again without optimization.

#![cfg(target_os = "linux")]

use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

use lattisign_core::Randomness::Hedged;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, SignRequest, sign_batch};

/// The stack size that the manual says an operation needs.
const STACK: usize = if lattisign_core_simd::UNOPTIMIZED { 192 << 10 } else { 64 << 10 };

/// The size of the frames above the wiped region. They hold results, and no working state.
const TOP: usize = 4 << 10;

#[test]
fn operations_on_secrets_leave_a_small_stack_zeroed() {
    assert!(bytes_left_by(&|| _ = std::hint::black_box(&[1u8; 2 * TOP].clone())) > TOP / 2);

    let (input, mut dirty) = (Input::message(b""), Vec::new());
    for (algorithm, backend) in largest_sets() {
        let key = PrivateKey::generate(algorithm).unwrap();
        let (raw, held) = (key.to_bytes(backend), key.precompute(backend));
        let imported = PrivateKey::from_bytes(algorithm, &raw, backend).unwrap();
        let public = held.public().public_key();
        let mut check = |name, operation: &(dyn Fn() + Sync)| {
            // The call that wipes the stack itself leaves a few addresses.
            if let left @ 256.. = bytes_left_by(operation) {
                dirty.push(format!("{algorithm} on {backend}, {name}: {left} bytes"));
            }
        };
        check("generate", &|| _ = PrivateKey::generate(algorithm).unwrap());
        check("export", &|| _ = key.to_bytes(backend));
        check("import", &|| _ = PrivateKey::from_bytes(algorithm, &raw, backend).unwrap());
        check("public_key", &|| _ = key.public_key(backend));
        check("precompute", &|| _ = key.precompute(backend));
        if let Ok(encapsulated) = held.public().encapsulate() {
            check("encapsulate", &|| _ = public.encapsulate(backend).unwrap());
            check("held encapsulate", &|| _ = held.public().encapsulate().unwrap());
            check("decapsulate", &|| {
                _ = key.decapsulate(&encapsulated.ciphertext, backend).unwrap()
            });
            check("held decapsulate", &|| _ = held.decapsulate(&encapsulated.ciphertext).unwrap());
            continue;
        }
        check("sign", &|| _ = imported.sign(input, Hedged, backend).unwrap());
        check("sign from the seed", &|| _ = key.sign(input, Hedged, backend).unwrap());
        check("held sign", &|| _ = held.sign(input, Hedged).unwrap());
        // SLH-DSA signs a batch one request after another.
        let batch = [SignRequest { key: &held, input, randomness: Hedged }; 9];
        let batch = if algorithm.is_slh_dsa() { &batch[..1] } else { &batch };
        check("batch", &|| _ = sign_batch(batch));

        // Verifying has no secrets, so it only has to fit.
        let signature = held.sign(input, Hedged).unwrap().signature;
        bytes_left_by(&|| assert_eq!(public.verify(input, &signature, backend), Ok(())));
    }
    assert_eq!(dirty, [""; 0]);
}

fn largest_sets() -> impl Iterator<Item = (Algorithm, Backend)> {
    // Without optimization, SLH-DSA's largest sets would take minutes on each back end.
    let slh_dsa = if lattisign_core_simd::UNOPTIMIZED { "128f" } else { "256f" };
    let is_largest = |algorithm: &Algorithm| {
        ["87", "1024", "5-AES", "-IV", "GCKSign-V", slh_dsa]
            .iter()
            .any(|part| algorithm.name().contains(part))
    };
    let on_each = |algorithm| Backend::available().into_iter().map(move |b| (algorithm, b));
    let sets = Algorithm::all().filter(is_largest).flat_map(on_each).collect::<Vec<_>>();
    sets.into_iter().filter(|(algorithm, backend)| {
        !(lattisign_core_simd::UNOPTIMIZED && algorithm.is_slh_dsa())
            || *backend == Backend::detect()
    })
}

/// Runs `operation` on a small, zeroed stack, and counts the bytes that are not zero afterwards.
fn bytes_left_by(operation: &(dyn Fn() + Sync)) -> usize {
    let (address, receiver) = std::sync::mpsc::channel();
    let (done, read) = (Barrier::new(2), Barrier::new(2));
    let work = || {
        let marker = 0u8;
        address.send((&raw const marker).addr()).unwrap();
        zeroize::zeroize_stack::<STACK>();
        let outcome = catch_unwind(AssertUnwindSafe(operation));
        done.wait();
        read.wait();
        outcome.unwrap();
    };
    std::thread::scope(|scope| {
        // The extra 12 KiB are for the thread's start-up frames and its local storage.
        let thread = std::thread::Builder::new().stack_size(STACK + (12 << 10));
        thread.spawn_scoped(scope, work).unwrap();
        let (top, mut bytes) = (receiver.recv().unwrap(), vec![0; STACK - TOP]);
        done.wait();
        let memory = std::fs::File::open("/proc/self/mem");
        let outcome = memory.and_then(|file| file.read_exact_at(&mut bytes, (top - STACK) as u64));
        read.wait();
        outcome.unwrap();
        bytes.iter().filter(|&&byte| byte != 0).count()
    })
}
