# Build from the repository's root: docker build --file docker/Dockerfile --tag rbm .
# BUILDER is a Debian with micromamba.
ARG BUILDER=mambaorg/micromamba:2-debian12-slim
ARG BASE=debian:bookworm-slim

# Debian's gRPC lacks upstream's denial-of-service fixes, so the libraries are conda-forge's. It has
# neither libcsv nor ONNX's .proto file alone.
FROM ${BUILDER} AS build
USER root
WORKDIR /debian
RUN apt-get update -qq \
 && apt-get download libcsv-dev libonnx-dev \
 && for package in *.deb; do dpkg-deb --extract "$package" .; done
RUN micromamba create --yes --quiet --prefix /opt/libraries --override-channels --channel conda-forge \
      binutils cli11 cmake cxx-compiler eigen fmt libboost-devel "libgrpc>=1.83" libhwy \
      libpng libutf8proc ninja nlohmann_json openssl pkg-config prometheus-cpp spdlog xxhash zlib \
 && cp /debian/usr/include/csv.h /opt/libraries/include/
WORKDIR /source
COPY CMakeLists.txt ./
COPY scripts/package.cmake scripts/rbm-config.cmake.in scripts/
COPY core core
COPY proto proto
COPY server server
COPY client client
RUN micromamba run --prefix /opt/libraries sh -c ' \
      cmake -B build -G Ninja -DRBM_BUILD_TESTS=OFF -DCMAKE_PREFIX_PATH=/opt/libraries \
        -DCSV_LIBRARY="$(find /debian -name libcsv.a)" -DONNX_PROTO_DIR=/debian/usr/include \
      && cmake --build build --parallel "$(nproc)" --target rbm-server rbm \
      && mkdir -p /out/bin /out/lib \
      && cp build/rbm-server build/rbm /out/bin/ \
      && ldd /out/bin/* | grep -o "/opt/libraries/lib/[^ ]*" | sort -u | xargs cp -L -t /out/lib \
      && strip --strip-unneeded /out/bin/* /out/lib/*'

FROM ${BASE}
COPY --from=build /out/lib /opt/libraries/lib
COPY --from=build /out/bin /usr/local/bin
RUN install -d -o 10001 -g 10001 /data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# The root may be read-only, and the client copies a piped column-major array to a nameless file.
ENV RBM_LISTEN=0.0.0.0:50051 RBM_DATA_DIR=/data TMPDIR=/data
VOLUME /data
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["rbm", "health"]
ENTRYPOINT ["rbm-server"]
