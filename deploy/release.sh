#!/usr/bin/env bash
# Builds the release archives into target/dist, with SBOMs and signed checksums.
# Usage: deploy/release.sh [build | sign]. It needs Linux, rustup, Python 3, git and jq.
#
# The signature is made by the key `release` of the server at LATTISIGN_SERVER. Without that
# variable it is made by a throwaway key, which is only good for trying the script.
set -euo pipefail
cd "$(dirname "$0")/.."

targets=(x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu)
# Zig links against this old glibc, so the binaries run on any later one. A static binary would
# run without glibc too, but could not load an HSM's PKCS#11 module.
glibc=2.17
package=(--locked --package lattisign --features aws-kms)
work=$PWD/target/dist-build
dist=$PWD/target/dist
version=$(cargo metadata --locked --no-deps --format-version 1 |
    jq -er '.packages[] | select(.name == "lattisign").version')

install_tools() {
    rustup target add "${targets[@]}"
    python3 -m venv "$work/tools"
    PATH=$work/tools/bin:$PATH
    pip install --quiet --disable-pip-version-check cargo-zigbuild==0.24.1 ziglang==0.15.2
}

# Prints Cargo's metadata for the crates that are linked into the target's binary.
linked_crates() {
    local linked
    linked=$(cargo tree "${package[@]}" --target "$1" --edges normal,no-proc-macro --prefix none |
        cut -d ' ' -f 1,2 | sort -u)
    cargo metadata --locked --all-features --format-version 1 --filter-platform "$1" |
        jq --arg linked "$linked" '[.packages[] | select("\(.name) v\(.version)" | IN($linked | splits("\n")))]'
}

# Turns that metadata into a CycloneDX document.
sbom() {
    jq '
        def component(type): {type: type, name, version, purl: "pkg:cargo/\(.name)@\(.version | @uri)",
            licenses: [.license // empty | {expression: gsub(" */ *"; " OR ")}]};
        {bomFormat: "CycloneDX", specVersion: "1.6", version: 1,
         metadata: {component: (.[] | select(.name == "lattisign") | component("application"))},
         components: map(select(.name != "lattisign") | component("library"))}'
}

# Prints the licence files of other projects' crates, which must accompany a binary.
third_party_licences() {
    jq -r '.[] | select(.source).manifest_path | rtrimstr("/Cargo.toml")' | while read -r crate; do
        find "$crate" -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) | sort |
            while read -r file; do
                printf '\n==== %s\n\n' "${file#"${crate%/*}/"}"
                cat "$file"
            done
    done
}

archive() {
    local target=$1 name=lattisign-$version-${1%%-*}-linux crates
    # Panic messages name source files, and should be the same wherever the build ran.
    RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo --remap-path-prefix=$PWD=." \
        CARGO_PROFILE_RELEASE_STRIP=symbols \
        cargo zigbuild --release "${package[@]}" --target "$target.$glibc" --target-dir "$work"

    rm -rf "${work:?}/$name"
    mkdir "$work/$name"
    cp -R "$work/$target/release/lattisign" README.md SECURITY.md LICENSE-* docs \
        deploy/systemd/lattisign.service "$work/$name"
    crates=$(linked_crates "$target")
    third_party_licences <<<"$crates" >"$work/$name/THIRD-PARTY-LICENSES"
    sbom <<<"$crates" >"$dist/$name.cdx.json"
    tar --create --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner \
        --mtime="@$(git log -1 --format=%ct)" "$name" | gzip -9 --no-name >"$dist/$name.tar.gz"
}

build() {
    install_tools
    rm -rf "$dist"
    mkdir -p "$dist"
    for target in "${targets[@]}"; do
        archive "$target"
    done
}

start_throwaway_server() {
    echo "LATTISIGN_SERVER is not set, so a throwaway key signs. Do not publish this signature." >&2
    unset "${!LATTISIGN_@}"
    LATTISIGN_DATA_DIR=$(mktemp -d)
    export LATTISIGN_DATA_DIR LATTISIGN_SERVER
    "$lattisign" serve --listen 127.0.0.1:0 >/dev/null &
    server=$!
    trap 'kill "$server"; wait "$server"; rm -rf "$LATTISIGN_DATA_DIR"' EXIT
    until [[ -s $LATTISIGN_DATA_DIR/serve.address ]]; do
        kill -0 "$server"
        sleep 0.1
    done
    LATTISIGN_SERVER=http://$(head -1 "$LATTISIGN_DATA_DIR/serve.address")
    "$lattisign" key create release
}

sign() {
    lattisign=$work/$(uname -m)-unknown-linux-gnu/release/lattisign
    [[ -v LATTISIGN_SERVER ]] || start_throwaway_server
    (cd "$dist" && sha256sum lattisign-* >SHA256SUMS)
    "$lattisign" sign "$dist/SHA256SUMS" --key release
    "$lattisign" key public release --out "$dist/release.pem"
    "$lattisign" verify "$dist/SHA256SUMS" --public-key "$dist/release.pem"
}

case ${1:-all} in
build) build ;;
sign) sign ;;
all)
    build
    sign
    ;;
*)
    echo "Usage: deploy/release.sh [build | sign]" >&2
    exit 2
    ;;
esac
