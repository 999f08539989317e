//! The same requests to a real Vault and to us, spelt as the clients of each language spell them.
//!
//! Vault's free edition has no ML-DSA. Its Ed25519 stands in for that, since it also signs the
//! message itself.

use serde_json::Value;

use super::real_vault::Vault;
use crate::api::Reply;
use crate::harness::{Server, assert_mentions, manual};

/// A call, its body, and the words by which the manual lists a difference, if there is one.
/// `TYPE` stands for the key's type, and `SIGNATURE` for the last signature that was made.
#[rustfmt::skip]
const CALLS: &[(&str, &str, &str)] = &[
    // The vault command and the Go client send every value as a string, by PUT.
    ("GET sys/health?standbyok=true&drsecondarycode=299", "", ""),
    ("GET sys/seal-status", "", ""),
    ("GET sys/init", "", ""),
    ("GET sys/leader", "", ""),
    ("GET auth/token/lookup-self", "", ""),
    ("GET transit/keys?list=true", "", ""),
    ("GET transit/keys/k", "", ""),
    ("PUT transit/keys/k", r#"{TYPE,"exportable":"true","auto_rotate_period":"0"}"#, ""),
    ("PUT transit/sign/k", r#"{"input":"aGk=","key_version":"1"}"#, ""),
    ("PUT transit/verify/k", r#"{"input":"aGk=","signature":SIGNATURE}"#, ""),
    ("PUT transit/verify/k", r#"{"input":"aG8=","signature":SIGNATURE}"#, ""),
    ("PUT transit/keys/k/rotate", "null", ""),
    ("GET transit/keys/k", "", ""),
    // Terraform's provider.
    ("PUT transit/keys/t", r#"{TYPE,"convergent_encryption":false,"derived":false,"key_size":0,"auto_rotate_period":0}"#, ""),
    ("PUT transit/keys/t/config", r#"{"min_decryption_version":1,"min_encryption_versoin":0,"deletion_allowed":true,"exportable":false,"allow_plaintext_backup":false}"#, ""),
    ("DELETE transit/keys/t", "", ""),
    ("GET transit/keys/t", "", ""),
    ("PUT transit/keys/t", "{TYPE}", "its name is never used again"),
    // hvac.
    ("LIST transit/keys", "", ""),
    ("POST transit/sign/k", r#"{"input":"aGk=","hash_algorithm":"sha2-256","signature_algorithm":"pss","marshaling_algorithm":"jws","salt_length":"auto"}"#, ""),
    ("POST transit/verify/k", r#"{"name":"k","input":"aGk=","signature":SIGNATURE,"marshaling_algorithm":"jws"}"#, "Vault warns of it"),
    ("POST transit/keys/k/config", r#"{"exportable":false}"#, "`false` on an exportable key gets a warning"),
    // Spring Vault.
    ("POST transit/sign/k", r#"{"input":"aGk=","algorithm":"sha2-512"}"#, ""),
    ("POST transit/verify/k", r#"{"input":"aGk=","signature":SIGNATURE,"algorithm":"sha2-512"}"#, ""),
    ("GET transit/keys/?list=true", "", ""),
    // VaultSharp.
    ("POST transit/sign/k", r#"{"key_version":null,"prehashed":false,"batch_input":[{"input":"aGk=","context":null,"prehashed":false,"salt_length":"auto"}]}"#, "An item's values may be numbers or booleans"),
    ("POST transit/verify/k", r#"{"batch_input":[{"input":"aGk=","signature":SIGNATURE,"hmac":null,"prehashed":false,"salt_length":null}]}"#, ""),
    // vaultrs, and node-vault.
    ("POST transit/sign/k/sha2-256", r#"{"input":"aGk=","key_version":null,"context":null,"prehashed":null}"#, ""),
    ("GET transit/export/public-key/k/latest", "", ""),
    ("POST transit/keys/k/rotate", "{}", ""),
    // OpenBao's parameters, of which Vault warns.
    ("GET transit/keys?list=true&limit=1&after=a", "", "`after`, `limit` and `format`"),
    ("GET transit/export/public-key/k?format=pem", "", "`after`, `limit` and `format`"),
    // Mistakes.
    ("POST transit/keys/u", r#"{TYPE,"exportble":true}"#, ""),
    ("POST transit/keys/u/rotate", r#"{"force":true}"#, ""),
    ("GET transit/keys/u?verbose=1", "", ""),
    ("POST transit/keys/u", "{TYPE}", "Creating a key that exists"),
    ("POST transit/keys/u/config", r#"{"exportable":true}"#, "It never changes"),
    ("POST transit/keys/u/config", r#"{"min_decryption_version":9}"#, ""),
    ("POST transit/keys/u/config", r#"{"min_decryption_version":2,"min_encryption_version":2}"#, ""),
    ("POST transit/sign/u", r#"{"input":"aGk=","key_version":1}"#, "Vault answers 500"),
    ("POST transit/keys/u/trim", r#"{"min_available_version":2}"#, ""),
    ("DELETE transit/keys/u", "", ""),
    ("POST transit/keys/missing/rotate", "", ""),
    ("POST transit/sign/missing", r#"{"input":"aGk="}"#, ""),
    ("POST transit/sign/k", r#"{"input":"not base64"}"#, ""),
    ("POST transit/sign/k", r#"{"input":"aGk=","key_version":9}"#, "Vault answers 500"),
    ("POST transit/sign/k", r#"{"batch_input":[]}"#, ""),
    ("POST transit/sign/k", r#"{"input":"aGk=","signature_contxt":"aGk="}"#, "a misspelt `signature_context`"),
    ("POST transit/sign/k", "{", "Malformed JSON"),
    ("POST transit/verify/k", r#"{"input":"aGk=","signature":"aGk="}"#, ""),
    ("POST transit/verify/k", r#"{"input":"aGk=","signature":"vault:v9:aGk="}"#, ""),
    ("GET transit/sign/k", "", ""),
    ("GET transit/nothing", "", ""),
];

/// Fields that only Vault's replies have.
const NOT_HERE: &[&str] = &["mount_type"];

#[tokio::test]
#[ignore = "needs vault"]
async fn we_answer_as_vault_does_except_where_the_manual_says() {
    compare_types(r#""type":"ed25519""#, r#""type":"ml-dsa","parameter_set":"65""#).await;
    for classical in ["ed25519", "ecdsa-p384", "rsa-2048"].map(|kind| format!(r#""type":"{kind}""#))
    {
        compare_types(&classical, &classical).await;
    }
}

async fn compare_types(their_type: &str, our_type: &str) {
    let ours = Server::start("");
    let vault = Vault::start().await;
    ours.run(0, "key destroy default");

    let theirs = run(&vault, their_type).await;
    let ours = run(&ours, our_type).await;
    let (manual, mut surprises) = (manual("reference/vault.md"), Vec::new());
    for ((&(call, body, listed_as), theirs), ours) in CALLS.iter().zip(theirs).zip(ours) {
        let found = differences(&theirs, &ours);
        if found.is_empty() != listed_as.is_empty() {
            surprises.push(format!("{call} {body}: {found:?}\n  {:.200}", theirs.body.trim()));
        }
        assert_mentions(&manual, listed_as);
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    NOT_HERE.iter().for_each(|field| assert_mentions(&manual, &format!("`{field}`")));
}

async fn run(server: &Server, key_type: &str) -> Vec<Reply> {
    let (mut replies, mut signature) = (Vec::new(), Value::Null);
    for (call, body, _) in CALLS {
        let body = body.replace("TYPE", key_type).replace("SIGNATURE", &signature.to_string());
        let reply = server.vault_with(call, &[("x-vault-namespace", "/")], body).await;
        let data = &reply.body.parse::<Value>().unwrap_or_default()["data"];
        let made = [&data["signature"], &data["batch_results"][0]["signature"]];
        signature = made.into_iter().find(|made| made.is_string()).cloned().unwrap_or(signature);
        replies.push(reply);
    }
    replies
}

fn differences(theirs: &Reply, ours: &Reply) -> Vec<String> {
    if theirs.status != ours.status {
        return vec![format!("status {} here {}", theirs.status, ours.status)];
    }
    let mut found = Vec::new();
    let [theirs, ours] = [theirs, ours].map(|reply| reply.body.parse().unwrap_or_default());
    compare("", &theirs, &ours, &mut found);
    found
}

/// Each of Vault's fields must be here with the same type. Verdicts and versions must be equal.
fn compare(name: &str, theirs: &Value, ours: &Value, found: &mut Vec<String>) {
    let is_same = match (theirs, ours) {
        _ if NOT_HERE.contains(&name) => true,
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().for_each(|(name, field)| compare(name, field, &ours[name], found));
            true
        }
        (Value::Array(theirs), Value::Array(ours)) => {
            theirs.iter().zip(ours).for_each(|(theirs, ours)| compare(name, theirs, ours, found));
            theirs.is_empty() == ours.is_empty()
        }
        _ if name == "valid" || name.ends_with("_version") => theirs == ours,
        _ => std::mem::discriminant(theirs) == std::mem::discriminant(ours),
    };
    if !is_same {
        found.push(format!("{name}: {:.80} here {:.80}", theirs.to_string(), ours.to_string()));
    }
}
