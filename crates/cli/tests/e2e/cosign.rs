//! cosign's attestations through Transit, and its refusal of other files. The manual has the rest.

use crate::external_programs::run_script;
use crate::harness::Server;

#[test]
#[ignore = "needs bash and cosign"]
fn cosign_attests_and_refuses_a_file_that_was_not_signed() {
    let server = Server::start("");
    let script = r#"
        export AWS_REGION=us-east-1 $(lattisign token create cosign --aws --grant sign:images)
        cosign signing-config create --out config.json && cosign trusted-root create --out root.json
        cosign generate-key-pair --kms hashivault://images
        echo signed > signed && echo other > other && echo '{}' > predicate.json
        only_signed() { cosign "$@" --insecure-ignore-tlog signed; fails cosign "$@" --insecure-ignore-tlog other; }

        for key in hashivault://images awskms:///alias/images; do
            offline="--signing-config config.json --trusted-root root.json --yes --key $key"
            cosign sign-blob $offline --bundle signed.json signed
            only_signed verify-blob --trusted-root root.json --key cosign.pub --bundle signed.json
            cosign attest-blob $offline --predicate predicate.json --bundle attested.json signed
            only_signed verify-blob-attestation --trusted-root root.json --key $key --bundle attested.json
        done

        lattisign sign signed --key images --format dsse --out signed.dsse
        SIGSTORE_ROOT_FILE=/dev/null only_signed verify-blob-attestation --key cosign.pub --signature signed.dsse"#;
    run_script(server.as_vault_of(&mut server.bash()), script);
}
