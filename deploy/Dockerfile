# Build from the root of the clone: docker build -f deploy/Dockerfile -t lattisign .
ARG BUILD_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG SHELL_IMAGE=docker.io/library/debian:bookworm-slim
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13:nonroot

# The cache mounts keep downloaded and compiled dependencies from one build to the next.
# No target-cpu is set: the binary holds every SIMD back end, and picks one when it starts.
FROM ${BUILD_IMAGE} AS build
ARG PROFILE=release
WORKDIR /src
COPY . .
# Cargo goes by time stamps, and the cache may hold a later build of another clone.
# One lock guards both caches: given two, buildah 1.28 keeps the first and hangs in the next stage.
RUN --mount=type=cache,id=lattisign-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=lattisign-target,target=/src/target,sharing=locked \
    find crates loadtest proto -type f -exec touch {} + \
    && cargo install --locked --no-track --profile "$PROFILE" --path crates/cli --root /out \
        --features aws-kms \
    && mkdir -p /out/state \
    && mkdir -m 700 /out/state/lattisign

FROM build AS build-loadtest
ARG PROFILE=release
RUN --mount=type=cache,id=lattisign-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=lattisign-target,target=/src/target,sharing=locked \
    find crates loadtest proto -type f -exec touch {} + \
    && cargo install --locked --no-track --profile "$PROFILE" --path loadtest --root /out \
        --bin lattisign-loadtest

# The binary beside a shell, for scripts.
FROM ${SHELL_IMAGE} AS shell
COPY --from=build /out/bin/lattisign /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/state/ /var/lib/
USER 65532:65532

FROM shell AS loadtest
COPY --from=build-loadtest /out/bin/lattisign-loadtest /usr/local/bin/

FROM ${RUNTIME_IMAGE} AS server
LABEL org.opencontainers.image.title="lattisign" \
      org.opencontainers.image.description="A self-hosted post-quantum signing service" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/lattisign/
COPY --from=build /out/bin/lattisign /usr/local/bin/
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/state/ /var/lib/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV LATTISIGN_DATA_DIR=/var/lib/lattisign \
    LATTISIGN_LISTEN=0.0.0.0:7420 \
    LATTISIGN_OPS_LISTEN=0.0.0.0:7421
VOLUME /var/lib/lattisign
EXPOSE 7420
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/usr/local/bin/lattisign", "health"]
ENTRYPOINT ["/usr/local/bin/lattisign"]
CMD ["serve"]
