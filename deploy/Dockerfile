# The daemon and tensorctl, with their libraries and nothing else. `make image` builds it.

# Debian 12, Ubuntu 22.04, or later.
ARG BASE=docker.io/library/debian:12-slim

FROM $BASE AS build
WORKDIR /src
COPY deploy/install-deps.sh deploy/
COPY deploy/packages/build.txt deploy/packages/image.txt deploy/packages/
RUN deploy/install-deps.sh build image
COPY . .
RUN make --silent image-root CFLAGS=-O2 IMAGE_ROOT=/image

FROM scratch
COPY --from=build /image/system/ /
COPY --from=build --chown=10001:10001 /image/state/ /
# Variables rather than flags, so that arguments add to them, and the health check sees the port.
ENV PATH=/usr/bin TENSORD_HOST=0.0.0.0 TENSORD_DATA_DIR=/data
# A number, which Kubernetes can tell is not root.
USER 10001:10001
VOLUME /data
EXPOSE 8470
# The port opens only once the whole store has been read.
HEALTHCHECK --interval=10s --timeout=6s --start-period=5m CMD ["tensorctl", "health"]
ENTRYPOINT ["tensord"]
LABEL org.opencontainers.image.title=tensord \
      org.opencontainers.image.description="Tensors and exact derivatives over HTTP"
