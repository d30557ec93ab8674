# From the repository's root:  docker build -f docker/Dockerfile -t mcring .
# BASE is any Debian or Ubuntu image. It supplies the compiler, and the libraries that the image holds.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY tests/scripts/install-packages.sh tests/scripts/
COPY conf/packaging.mk conf/
COPY Makefile .
RUN tests/scripts/install-packages.sh make && make build-packages
COPY src src
RUN make -s -j"$(nproc)" build/mcring build/mcringctl && strip build/mcring build/mcringctl
COPY docker/assemble.sh docker/
# With no shell in the image, a Kubernetes preStop hook needs a program that waits.
RUN docker/assemble.sh /image build/mcring build/mcringctl /bin/sleep

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="mcring" \
      org.opencontainers.image.description="A proxy that makes many memcached servers look like one"
# /dev/shm stays writable when the root file system is read-only.
ENV PATH=/usr/bin \
    MCRING_LISTEN=0.0.0.0:11211 \
    MCRING_CONTROL_SOCKET=/dev/shm/mcring.sock
USER 11211:11211
EXPOSE 11211
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["/usr/bin/mcringctl", "status", "--quiet"]
ENTRYPOINT ["/usr/bin/mcring"]
