//! A test binary of its own, so that CI can build it again, cheaply, without optimization.

use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};

#[test]
fn the_largest_keys_work_on_a_small_stack() {
    let work = || {
        for backend in Backend::available() {
            let (key, input) =
                (PrivateKey::generate(Algorithm::ML_DSA_87).unwrap(), Input::message(b""));
            let signed = key.sign(backend, input, Randomness::Hedged).unwrap();
            assert_eq!(key.public_key(backend).verify(backend, input, &signed.signature), Ok(true));
        }
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(work).unwrap().join().unwrap();
}
