# Debian's etcd, which the tests run against. From the repository's root:
#   docker build -f docker/etcd.Dockerfile -t mcring-etcd .
ARG BASE=debian:bookworm-slim

FROM ${BASE}
COPY tests/scripts/install-packages.sh docker/credentials.sh /usr/local/bin/
# A new volume takes its owner from the folder that it is mounted on.
RUN install-packages.sh etcd-server openssl && \
    install -d -o 11211 -g 11211 -m 700 /data /credentials/etcd /credentials/proxy
# Before 3.5, etcd starts on ARM only with this.
ENV ETCD_UNSUPPORTED_ARCH=arm64
USER 11211:11211
ENTRYPOINT ["/usr/bin/etcd"]
