# Build from the repository's root: docker build --file docker/Dockerfile --tag rbm .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY CMakeLists.txt ./
COPY core core
COPY proto proto
COPY server server
COPY client client
RUN cmake -B build -G Ninja -DRBM_BUILD_TESTS=OFF \
 && cmake --build build --parallel "$(nproc)" --target rbm-server rbm \
 && strip build/rbm-server build/rbm

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      libcsv3 libfmt9 libgrpc++1.51 libhwy1 libpng16-16 libprotobuf32 libspdlog1.10 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home rbm \
 && install -d -o rbm -g rbm /data
COPY --from=build /source/build/rbm-server /source/build/rbm /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV RBM_LISTEN=0.0.0.0:50051 RBM_DATA_DIR=/data
VOLUME /data
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["rbm", "health"]
ENTRYPOINT ["rbm-server"]
