#!/usr/bin/env bash
# Counts the instructions of ML-DSA-65 on aarch64 under QEMU, beside aws-lc-rs. See docs/internals/performance.md.
set -euo pipefail
cd "$(dirname "$0")/../../.."
# shellcheck source=.ci/aarch64-tools.sh
source .ci/aarch64-tools.sh

# Gathering entropy from timing takes a different number of instructions in each run.
export AWS_LC_SYS_NO_JITTER_ENTROPY=1
cc -O2 -shared -fPIC crates/peers/instructions/counter.c -o target/aarch64/counter.so

executed() {
    qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu "$cpu" -plugin target/aarch64/counter.so \
        "target/aarch64/$target/release/examples/repeat" "$@"
}

# The number of attempts varies, so signing needs many calls for a steady mean.
each() {
    local calls=20
    [[ $2 != sign ]] || calls=2000
    echo $((($(executed "$1" "$2" "$calls") - $(executed "$1" "$2" 0)) / calls))
}

# Prints the rows for a CPU. Further arguments go to the compiler.
rows() {
    cpu=$1
    # The workspace optimizes AWS-LC only a little, which would be unfair to it.
    RUSTFLAGS="${*:2}" arm_cargo build --quiet --release -p lattisign-core --example repeat \
        --config profile.release.package.aws-lc-sys.opt-level=3
    for operation in keygen sign verify; do
        held=
        [[ $operation == keygen ]] || held=$(each held $operation)
        echo "| $* | $operation | $(each aws-lc $operation) | $(each cold $operation) | $held |"
    done
}

echo "| CPU | Operation | aws-lc-rs | Cold | Held |"
echo "|---|---|---|---|---|"
rows neoverse-n1
rows max
# Apple's target has this feature.
rows max -Ctarget-feature=+sha3
