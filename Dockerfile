# The Spool daemon and CLI. See docs/container.md.

ARG BASE=debian:12-slim

FROM ${BASE} AS build
# The packages have a layer of their own, which a change to the source leaves cached.
COPY deploy/install_packages.sh deploy/packages.txt /setup/
RUN /setup/install_packages.sh build
COPY . /src
RUN cmake -S /src -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
 && cmake --build /build --parallel "$(nproc)" \
 && cmake --install /build --prefix /install --strip

# For building and checking plugins, with the daemon's own libraries. See docs/tutorial.md.
FROM ${BASE} AS sdk
COPY deploy/install_packages.sh deploy/packages.txt /setup/
RUN /setup/install_packages.sh runtime sdk \
 && rm -rf /setup /var/lib/apt/lists/* /var/cache/apt/*
COPY --from=build /install /usr/local
WORKDIR /src
CMD ["bash"]

FROM ${BASE}
COPY deploy/install_packages.sh deploy/packages.txt /setup/
RUN /setup/install_packages.sh runtime \
 && rm -rf /setup /var/lib/apt/lists/* /var/cache/apt/* \
 && install -d -o 10001 -g 10001 -m 0700 /data \
 && install -d /plugins
COPY --from=build /install/bin /usr/local/bin
COPY --from=build /install/lib/spool /usr/local/lib/spool

# `spool` reads SPOOL_DATA_DIR too, and so finds the daemon's socket under `docker exec`.
ENV SPOOL_DATA_DIR=/data \
    SPOOL_LISTEN=0.0.0.0:7070 \
    SPOOL_METRICS=0.0.0.0:7071 \
    SPOOL_PLUGIN_DIR=/plugins
USER 10001:10001
VOLUME /data
EXPOSE 7070 7071
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["spool", "health"]
ENTRYPOINT ["spoold"]
