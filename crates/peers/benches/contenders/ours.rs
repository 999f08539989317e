//! Registers lattisign-core's operations on one back end.

use std::rc::Rc;

use lattisign_core::Randomness::Hedged;
use lattisign_core::{
    Backend, Input, PrivateKey, PublicKey, SignRequest, VerifyRequest, sign_batch, verify_batch,
};

use super::registry::Mode::{Batch, Cold, Held};
use super::registry::Operation::{Keygen, Sign, Verify};
use super::registry::{Item, Library, Registry};

const BATCH: usize = 32;

pub(super) fn register(registry: &mut Registry, backend: Backend) {
    let (library, algorithm) = (Library::Ours(backend), registry.workload.algorithm);
    let private =
        PrivateKey::from_bytes(algorithm, &registry.workload.private_key, backend).unwrap();
    let public = PublicKey::from_bytes(algorithm, &registry.workload.public_key).unwrap();
    let held = Rc::new(private.precompute(backend));

    // The expanded key holds the hash of the public key, so this computes both.
    registry.add((library, Keygen, Cold), move |item| {
        PrivateKey::from_seed(algorithm, &item.seed).unwrap().to_bytes(backend)
    });
    registry.add((library, Sign, Cold), move |item| {
        private.sign(input(item), Hedged, backend).unwrap()
    });
    registry.add((library, Verify, Cold), move |item| {
        assert_eq!(public.verify(input(item), &item.signature, backend), Ok(()));
    });

    let key = Rc::clone(&held);
    registry.add((library, Sign, Held), move |item| key.sign(input(item), Hedged).unwrap());
    let key = Rc::clone(&held);
    registry.add((library, Verify, Held), move |item| {
        assert_eq!(key.public().verify(input(item), &item.signature), Ok(()));
    });

    let key = Rc::clone(&held);
    registry.add_chunked((library, Sign, Batch), BATCH, move |items| {
        let requests = items.iter().map(|item| SignRequest {
            key: &key,
            input: input(item),
            randomness: Hedged,
        });
        assert!(sign_batch(&requests.collect::<Vec<_>>()).iter().all(Result::is_ok));
    });
    registry.add_chunked((library, Verify, Batch), BATCH, move |items| {
        let requests = items.iter().map(|item| VerifyRequest {
            key: held.public(),
            input: input(item),
            signature: &item.signature,
        });
        assert!(verify_batch(&requests.collect::<Vec<_>>()).iter().all(|valid| *valid == Ok(())));
    });
}

fn input(item: &Item) -> Input<'_> {
    Input::message(&item.message)
}
