//! lattisign-core, on one back end.

use std::rc::Rc;

use lattisign_core::Randomness::Hedged;
use lattisign_core::{
    Backend, Input, PrivateKey, PublicKey, SignRequest, VerifyRequest, sign_batch, verify_batch,
};

use super::Mode::{Batch, Cold, Held};
use super::Operation::{Keygen, Sign, Verify};
use super::{Field, Item, Library};

const BATCH: usize = 32;

pub(super) fn enter(field: &mut Field, backend: Backend) {
    let (library, algorithm) = (Library::Ours(backend), field.workload.algorithm);
    let private = PrivateKey::from_bytes(algorithm, &field.workload.private_key, backend).unwrap();
    let public = PublicKey::from_bytes(algorithm, &field.workload.public_key).unwrap();
    let held = Rc::new(private.precompute(backend));

    // The expanded key holds the hash of the public key, so this computes both.
    field.each((library, Keygen, Cold), move |item| {
        PrivateKey::from_seed(algorithm, &item.seed).unwrap().to_bytes(backend)
    });
    field.each((library, Sign, Cold), move |item| {
        private.sign(input(item), Hedged, backend).unwrap()
    });
    field.each((library, Verify, Cold), move |item| {
        assert_eq!(public.verify(input(item), &item.signature, backend), Ok(()));
    });

    let key = Rc::clone(&held);
    field.each((library, Sign, Held), move |item| key.sign(input(item), Hedged).unwrap());
    let key = Rc::clone(&held);
    field.each((library, Verify, Held), move |item| {
        assert_eq!(key.public().verify(input(item), &item.signature), Ok(()));
    });

    let key = Rc::clone(&held);
    field.chunks((library, Sign, Batch), BATCH, move |items| {
        let requests = items.iter().map(|item| SignRequest {
            key: &key,
            input: input(item),
            randomness: Hedged,
        });
        assert!(sign_batch(&requests.collect::<Vec<_>>()).iter().all(Result::is_ok));
    });
    field.chunks((library, Verify, Batch), BATCH, move |items| {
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
