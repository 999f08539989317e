//! The limits that would take too long to reach through a port.

use std::sync::Arc;

use lattisign_proto::v1;
use prost::Message;
use tempfile::TempDir;

use super::import::Import;
use super::transaction::{AuditNote, Change};
use super::{Call, Service};
use crate::auth::Credentials;
use crate::clock::unix_now;
use crate::config::Config;
use crate::error::Code;
use crate::keyring::Key;
use crate::model::KeyRecord;
use crate::oidc::Issuers;
use crate::operation::{Operation, Transport};
use crate::replica::Replica;
use crate::store::EditContext;
use crate::telemetry::{Metrics, Trace};

/// A service, and a call by its admin.
pub(crate) async fn start() -> (TempDir, Arc<Service>, Call) {
    let directory = TempDir::new().unwrap();
    let config = Config::new(directory.path().into());
    let metrics = Arc::new(Metrics::new(&config));
    let replica = Replica::load(&config, metrics.clone()).await.unwrap();
    let service =
        Service::start(&config, replica, Issuers::new(&[]).unwrap(), metrics, None).await.unwrap();
    let header = format!("Bearer {}", std::fs::read_to_string(config.admin_token_file).unwrap());
    let credentials = Credentials {
        signed_request: None,
        authorization: Some(header.as_bytes()),
        certificate: None,
        is_cross_origin: false,
    };
    let mut call =
        Call::new(Transport::Grpc, Operation::RotateKey, config.listen, Trace::default());
    service.admit(&mut call, credentials).await.unwrap();
    (directory, service, call)
}

#[tokio::test]
async fn a_rotation_is_overdue_a_minute_after_it_was_due() {
    let (_directory, service, _) = start().await;
    let mut key = Key::clone(&service.replica.keys.get("default").unwrap());
    key.record.rotation_period_seconds = 100;
    let created = key.record.versions[0].created_at;
    service.replica.keys.replace("default", Some(Arc::new(key)), |_| true);
    assert_eq!([0, 159, 160].map(|age| service.overdue_rotations(created + age)), [0, 0, 1]);
}

/// The clock stands still, so that a busy machine cannot make a change late.
#[tokio::test(start_paused = true)]
async fn a_key_may_have_ten_thousand_versions() {
    let (_running, until_done) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || until_done.recv());

    let (_directory, service, call) = start().await;
    let secret =
        service.new_secret(0, &None, Import::Nothing, None, Default::default()).await.unwrap();
    let age = move |key: &mut KeyRecord, context: EditContext<'_>| {
        key.rotation_period_seconds = 1;
        (1..9999).try_for_each(|_| secret.add_to(key, secret.kind(), context, 0).map(drop))?;
        Ok(AuditNote::default())
    };
    service.edit_key(Change::new(&call, "default"), age).await.unwrap();

    let request = v1::RotateKeyRequest { key: "default".into(), ..Default::default() };
    let key = service.rotate_key(&call, request.clone()).await.unwrap();
    assert_eq!((key.versions.len(), key.next_rotation_at), (10_000, 0));
    assert!(key.encoded_len() < 4 << 20, "gRPC clients would refuse its description");
    let refusal = service.rotate_key(&call, request).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().contains("at most 10000 versions"));

    assert_eq!(service.overdue_rotations(unix_now() + 61), 1);

    let message = Some(Default::default());
    let request = v1::SignRequest { key: "default".into(), message, ..Default::default() };
    assert_eq!(service.run(&call, request).await.unwrap().version, 10_000);
}

#[tokio::test]
async fn a_page_has_at_most_a_thousand_items() {
    let (_directory, service, call) = start().await;
    let keys = &service.replica.keys;
    let model = keys.get("default").unwrap();
    for name in (0..1000).map(|number| number.to_string()) {
        let key = Key { name: name.clone(), ..Key::clone(&model) };
        keys.replace(&name, Some(Arc::new(key)), |_| true);
    }
    for (page_size, length) in [(0, 100), (1000, 1000), (1001, 1000)] {
        let request = v1::ListKeysRequest { page_size, ..Default::default() };
        let page = service.list_keys(&call, request).await.unwrap();
        assert_eq!(page.keys.len(), length);
        assert_ne!(page.next_page_token, "");
    }
}

#[tokio::test]
async fn a_page_has_at_most_twenty_thousand_versions() {
    let (_directory, service, call) = start().await;
    let keys = &service.replica.keys;
    let mut long = Key::clone(&keys.get("default").unwrap());
    long.record.versions = vec![long.record.versions[0].clone(); 10_000];
    for name in ["a", "b"] {
        keys.replace(name, Some(Arc::new(Key { name: name.into(), ..long.clone() })), |_| true);
    }
    // The one version of `default` would be the 20,001st.
    let page = service.list_keys(&call, Default::default()).await.unwrap();
    assert_eq!(page.keys.len(), 2);
    assert!(page.encoded_len() < 4 << 20, "gRPC clients would refuse it");
    let request = v1::ListKeysRequest { page_token: page.next_page_token, page_size: 0 };
    assert_eq!(service.list_keys(&call, request).await.unwrap().keys[0].name, "default");
}

#[tokio::test]
async fn a_change_waits_four_seconds_for_the_store() {
    let (_directory, service, call) = start().await;
    let _busy = service.replica.store.pause_changes().await;
    tokio::time::pause();
    let started = tokio::time::Instant::now();
    let request = v1::DisableKeyRequest { key: "default".into(), ..Default::default() };
    assert_eq!(service.disable_key(&call, request).await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(started.elapsed().as_secs(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_jwk_set_is_built_once_for_each_change_and_holds_twenty_thousand_versions() {
    let (_running, until_done) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || until_done.recv());

    let (_directory, service, call) = start().await;
    let (name, purpose) = ("a".into(), "jwt".into());
    let request = v1::CreateKeyRequest { name, purpose, published: true, ..Default::default() };
    service.create_key(&call, request).await.unwrap();
    let set =
        async |key: &str| service.get_jwks(&call, v1::GetJwksRequest { key: key.into() }).await;
    for key in ["", "a"] {
        let before = set(key).await.unwrap().set;
        assert!(Arc::ptr_eq(&before, &set(key).await.unwrap().set));
        let request = v1::RotateKeyRequest { key: "a".into(), ..Default::default() };
        service.rotate_key(&call, request).await.unwrap();
        let (before, after) = (before.json(0).0, set(key).await.unwrap().set.json(0).0);
        assert_eq!((after.len(), after[1].as_ptr()), (before.len() + 1, before[1].as_ptr()));
    }

    let mut long = Key::clone(&service.replica.keys.get("a").unwrap());
    for (versions, code) in [(20_000, Code::Ok), (20_001, Code::FailedPrecondition)] {
        long.versions = vec![long.versions[0].clone(); versions];
        service.replica.keys.replace("a", Some(Arc::new(long.clone())), |_| true);
        assert_eq!(Code::of(&set("").await), code);
    }
}
