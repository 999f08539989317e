use lattisign_core::{Algorithm, Backend, PrivateKey};

use super::*;
use crate::{cache::Cache, error::Code, keyring::Key, metrics::Metrics};

pub(super) fn engine() -> Engine {
    let backend = Backend::portable();
    let metrics = Arc::new(Metrics::new(backend, Default::default()));
    Engine {
        backend,
        cache: Cache::new(backend, 0, metrics.clone()),
        metrics,
        offer: Default::default(),
        verify_after_sign: false,
    }
}

#[tokio::test]
async fn a_panic_fails_the_work_in_hand_and_is_counted_and_the_pool_goes_on() {
    let config = Config { workers: std::num::NonZeroUsize::MIN, ..Config::new("unused".into()) };
    let pool = Pool::start(&config, engine()).unwrap();
    let secret = PrivateKey::from_seed(Algorithm::ML_DSA_44, &[1; 32]).unwrap();
    let key = Arc::new(Key::new("k".into(), secret));
    let panics = || pool.engine.metrics.worker_panics.get();

    // A job that runs alone, on each crew.
    for bytes in [0, 2 * TURN.bytes] {
        let panicking = || Errand::<()>::new(bytes, |_| panic!("on purpose"));
        assert_eq!(pool.run(panicking(), None).await.unwrap_err().code, Code::Internal);
        assert_eq!(pool.run_all(vec![panicking()], None).await.unwrap_err().code, Code::Internal);
        assert_eq!(pool.run(Errand::new(bytes, |_| Ok(7)), None).await.unwrap(), 7);
    }
    assert_eq!(panics(), 4);

    // Jobs that are computed together. One has no version to try, which no request can bring about.
    let verification = |versions| {
        let verifier = Verifier::Stored { key: key.clone(), versions };
        let input = OwnedInput::copy_of(b"");
        job(vec![VerifyTask { verifier, input, signature: Default::default() }], None)
    };
    let (jobs, replies): (Vec<_>, Vec<_>) =
        [Vec::new(), key.versions.to_vec()].into_iter().map(verification).unzip();
    let one = Load { items: 1, bytes: 0 };
    pool.short.push(Lane::Single, one.plus(one), jobs.into_iter().map(|job| (one, job))).unwrap();
    for reply in replies {
        assert!(reply.await.is_err());
    }
    assert_eq!(panics(), 5);
    assert!(pool.run(SignTask::of_message(&key, &key.versions[0], b""), None).await.is_ok());
}

#[tokio::test]
async fn a_caller_that_is_no_longer_polled_holds_up_nobody() {
    let pool = Pool::start(&Config::new("unused".into()), engine()).unwrap();
    // Many rounds, so that the workers are asleep for some.
    for _ in 0..100 {
        let mut stalled = std::pin::pin!(pool.run(Errand::new(0, |_| Ok(1)), None));
        stalled.as_mut().now_or_never();
        let other = pool.run(Errand::new(0, |_| Ok(2)), None);
        let patience = std::time::Duration::from_secs(60);
        assert_eq!(tokio::time::timeout(patience, other).await.unwrap().unwrap(), 2);
    }
}
