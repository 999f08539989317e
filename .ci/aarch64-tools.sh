# shellcheck shell=bash
# Installs what builds for aarch64 with the oldest Rust that we support, and runs it under QEMU.
# It expects Debian, root and micromamba. Source it from the repository's root.

target=aarch64-unknown-linux-gnu
version="$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
rust="$PWD/target/rust-$version"

if ! hash aarch64-linux-gnu-gcc qemu-aarch64 2>/dev/null ||
    [[ ! -e /usr/aarch64-linux-gnu/include/stdio.h ]]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
fi
[[ -d "$rust/lib/rustlib/$target" ]] ||
    micromamba create -y -q -p "$rust" -c conda-forge "rust=$version" "rust-std-$target=$version"

export RUSTC="$rust/bin/rustc" CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
"$RUSTC" --version

arm_cargo() {
    "$rust/bin/cargo" "$1" --locked --target "$target" --target-dir target/aarch64 "${@:2}"
}
