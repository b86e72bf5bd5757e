# The server and the command, for x86-64 with or without an NVIDIA GPU. See docs/deployment.md.

# Any image with micromamba, bash, tar and gzip.
ARG BUILD_IMAGE=docker.io/mambaorg/micromamba:2.3.2
# Any image with glibc 2.34 or later.
ARG RUNTIME_IMAGE=docker.io/library/debian:12-slim

FROM ${BUILD_IMAGE} AS build
USER root
SHELL ["/bin/bash", "-c"]
ENV MAMBA_ROOT_PREFIX=/opt/mamba
WORKDIR /src

COPY environment.yml ./
RUN --mount=type=cache,id=warpstring-packages,target=/opt/mamba/pkgs,sharing=locked \
    micromamba create --yes --quiet --always-copy --prefix /opt/toolchain --file environment.yml

# Machine code from Turing to Blackwell, and PTX for later cards. Code for one compute capability
# also runs on the later ones of its major version.
ARG CUDA_ARCHITECTURES="75-real;80-real;86-real;89-real;90-real;100-real;120"
COPY . ./
RUN --mount=type=cache,id=warpstring-ccache,target=/var/cache/ccache \
    CCACHE_DIR=/var/cache/ccache CCACHE_COMPILERCHECK=content \
    CUDAARCHS="${CUDA_ARCHITECTURES}" WARPSTRING_TOOLCHAIN=none \
    micromamba run --prefix /opt/toolchain scripts/bundle --output /tmp/bundle.tar.gz && \
    tar --extract --file /tmp/bundle.tar.gz --directory /opt

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Warpstring" \
      org.opencontainers.image.description="String processing over gRPC, on a GPU or the CPU"

# The public roots, for the command's --tls.
COPY --from=build /opt/toolchain/ssl/cacert.pem /etc/ssl/certs/ca-certificates.crt
COPY --from=build /opt/warpstring /opt/warpstring

# LD_LIBRARY_PATH is where GKE mounts the driver. NVIDIA_VISIBLE_DEVICES stays unset, so that a
# container gets only the GPUs that it was given.
ENV PATH=/opt/warpstring/bin:/usr/local/bin:/usr/bin:/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    WARPSTRING_LISTEN=0.0.0.0:50051 \
    WARPSTRING_METRICS_LISTEN=0.0.0.0:9464

USER 65532:65532
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["warpstring-server", "--check-health"]
ENTRYPOINT ["warpstring-server"]
