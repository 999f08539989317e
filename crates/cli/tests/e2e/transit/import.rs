//! Importing through Transit, wrapped as Vault's clients do it.

use aws_lc_rs::key_wrap::{AES_256, AesKek, KeyWrapPadded};
use aws_lc_rs::rsa::{self, OaepAlgorithm, OaepPublicEncryptingKey, PublicEncryptingKey};
use lattisign_core::PublicKey;
use serde_json::{Value, json};

use crate::api::{Rpc::*, Via::*, base64, with};
use crate::harness::{Home, Server};
use crate::history::Foreign;

on_both_databases!(wrapped_keys_import_and_the_wrapping_key_stays_out_of_reach);

async fn wrapping_key(server: &Server) -> Value {
    server.data("GET transit/wrapping_key", Value::Null).await["public_key"].take()
}

fn wrap(pem: &Value, key: &Foreign, oaep: &'static OaepAlgorithm) -> Vec<u8> {
    let der = PublicKey::from_pem(pem.as_str().unwrap()).unwrap().to_der().unwrap();
    let rsa = OaepPublicEncryptingKey::new(PublicEncryptingKey::from_der(&der).unwrap()).unwrap();
    let (aes_key, mut first, mut second) = ([9; 32], [0; 512], [0; 4096]);
    let kek = AesKek::new(&AES_256, &aes_key).unwrap();
    let second = kek.wrap_with_padding(&key.0.to_der().unwrap(), &mut second).unwrap();
    [rsa.encrypt(oaep, &aes_key, &mut first, None).unwrap(), second].concat()
}

async fn wrapped_keys_import_and_the_wrapping_key_stays_out_of_reach(home: Home) {
    let server = home.serve("");
    let (pem, same) = tokio::join!(wrapping_key(&server), wrapping_key(&server));
    let mut server = server.stop().serve("");
    assert_eq!([&same, &wrapping_key(&server).await], [&pem; 2]);
    let [first, second, other] = ["ECDSA-P256", "ECDSA-P256", "ML-DSA-44"].map(Foreign::new);
    let wrapped = |key| wrap(&pem, key, &rsa::OAEP_SHA256_MGF1SHA256);
    let import = json!({"type": "ecdsa-p256", "ciphertext": base64(wrapped(&first))});
    let damaged = |at: usize| {
        let mut ciphertext = wrapped(&first);
        ciphertext[at] ^= 1;
        json!({"ciphertext": base64(ciphertext)})
    };
    for (fields, cause) in [
        (damaged(100), "cannot unwrap"),
        (damaged(530), "cannot unwrap"),
        (json!({"ciphertext": base64(&wrapped(&first)[..512])}), "cannot unwrap"),
        (json!({"ciphertext": "AAAA"}), "cannot unwrap"),
        (json!({"hash_function": "SHA512"}), "cannot unwrap"),
        (json!({"hash_function": "MD5"}), "`hash_function`"),
        (json!({"type": "ed25519"}), "but the key is ECDSA-P256"),
        (json!({"ciphertext": ""}), "exactly one of"),
    ] {
        server
            .vault("POST transit/keys/k/import", with(&import, fields))
            .await
            .assert_error(400, cause);
    }
    assert_eq!(server.vault("POST transit/keys/k/import", import.clone()).await.status, 204);
    server.vault("POST transit/keys/k/import", import.clone()).await.assert_error(400, "exists");

    let next = "POST transit/keys/k/import_version";
    let of_other_type = json!({"ciphertext": base64(wrapped(&other))});
    server.vault(next, of_other_type.clone()).await.assert_error(400, "but the key is ML-DSA-44");
    let sha1 = json!({"ciphertext": base64(wrap(&pem, &second, &rsa::OAEP_SHA1_MGF1SHA1)), "hash_function": "SHA1"});
    for request in [sha1, with(&of_other_type, json!({"type": "mldsa-44"}))] {
        assert_eq!(server.vault(next, request).await.status, 204);
    }
    for (version, key) in (1..).zip([&first, &second, &other]) {
        let public = server.ok(Http, GetPublicKey, json!({"key": "k", "version": version})).await;
        assert_eq!(public["pem"], key.public()["public_key_pem"]);
    }

    for rpc in [GetKey, Sign, ExportKey, RotateKey, DisableKey] {
        server.refused(Grpc, rpc, json!({"key": ".wrapping"})).await.assert("NOT_FOUND", "no key");
    }
    assert_eq!(
        server.data("LIST transit/keys", Value::Null).await["keys"],
        json!(["default", "k"])
    );
    assert_eq!(server.metric("lattisign_keys", &[]).await, 2.0);
    assert!(!server.run(0, "backup saved --json").contains("wrapping"));

    server.token = Some(server.new_token("team", json!({"grants": ["manage:k*"]})).await);
    assert_eq!(server.vault(next, import.clone()).await.status, 403);
    for request in [import.clone(), with(&import, damaged(100))] {
        assert_eq!(server.vault("POST transit/keys/other/import", request).await.status, 403);
    }
    assert_eq!(server.vault("POST transit/keys/k2/import", import).await.status, 204);
}
