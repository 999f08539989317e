#!/usr/bin/env bash
# Installs the last commit from a path, a git URL and the packaged crates, and runs each binary without its source.
# Usage: deploy/checks/install.sh [PROFILE]. Needs git and jq.
# shellcheck source=deploy/checks/common.sh
source "$(dirname "$0")/common.sh"

cd "$scratch"
copy=lattisign-check-$$
git clone --quiet "$clone" "$copy"
git -C "$copy" checkout --quiet -B installed "$(git -C "$clone" rev-parse HEAD)"
install=(cargo install --locked --profile "$PROFILE")

step "From a path"
"${install[@]}" --root from-path --path "$copy/crates/cli"

step "From a git URL"
"${install[@]}" --root from-git --git "file://$scratch/$copy" --branch installed lattisign

step "From the packaged crates"
cargo package --workspace --locked --no-verify --manifest-path "$copy/Cargo.toml"
# No registry has these crates, so each unpacked archive stands in for its registry entry.
mkdir packaged
echo '[patch.crates-io]' >patches.toml
while read -r name version; do
    tar -xzf "$CARGO_TARGET_DIR/package/$name-$version.crate" -C packaged
    mv "packaged/$name-$version" "packaged/$name"
    [[ $name == lattisign ]] || echo "$name.path = '$PWD/packaged/$name'" >>patches.toml
done < <(cargo metadata --no-deps --format-version 1 --manifest-path "$copy/Cargo.toml" |
    jq -r '.packages[] | select(.publish != []) | "\(.name) \(.version)"')
cargo update --workspace --config patches.toml --manifest-path packaged/lattisign/Cargo.toml
"${install[@]}" --root from-crates --path packaged/lattisign --config patches.toml
rm -rf packaged "$copy" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$copy"-*

for root in from-path from-git from-crates; do
    step "Running what was installed $root"
    mkdir "$scratch/$root/home"
    cd "$scratch/$root/home"
    lattisign=(env -i "HOME=$PWD" "$scratch/$root/bin/lattisign")
    : >"$scratch/log"
    "${lattisign[@]}" serve --listen 127.0.0.1:0 >/dev/null 2>>"$scratch/log" &
    server=$!
    eventually started address
    url=http://$(started address)
    echo hello >file
    "${lattisign[@]}" sign file --server "$url"
    "${lattisign[@]}" verify file --server "$url"
    stop_server
done
step "Passed"
