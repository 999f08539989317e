# Drafts a release for each version tag. actionlint checks this file, but it has not run on GitHub.
# CONTRIBUTING.md describes the signing server that it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check that the tag is the crates' version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

      - name: Build the archives
        run: deploy/release.sh build

      - name: Build the image
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build --file deploy/Dockerfile --tag "lattisign:$version" .
          docker save "lattisign:$version" | gzip > "target/dist/lattisign-$version-x86_64-image.tar.gz"
        shell: bash

      # The OIDC token expires within minutes, so it is fetched after the builds.
      - name: Sign the checksums
        env:
          LATTISIGN_SERVER: ${{ vars.LATTISIGN_SERVER }}
          LATTISIGN_TOKEN_FILE: ${{ runner.temp }}/jwt
        run: |
          curl -sSf -H "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
            "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=lattisign" | jq -r .value > "$LATTISIGN_TOKEN_FILE"
          deploy/release.sh sign
        shell: bash

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/dist/*
