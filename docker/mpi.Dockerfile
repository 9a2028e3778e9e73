# rbm-train-mpi, with the SSH that Kubeflow's MPI operator starts the ranks through. Build from the
# repository's root: docker build --file docker/mpi.Dockerfile --tag rbm-mpi:0.1.0 .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY . .
RUN scripts/install-packages mpi && scripts/build \
 && mkdir /out && cp build/rbm-train-mpi /out/ \
 && ldd /out/rbm-train-mpi | grep -oP '=> /(usr/)?lib/\K\S+' | sed 's|^|*/|' \
      | xargs dpkg --search | cut -d: -f1 | sort -u > /out/packages

FROM ${BASE}
COPY --from=build /out/packages /tmp/
RUN apt-get update -qq \
 && xargs apt-get install -y -qq --no-install-recommends openmpi-bin openssh-server < /tmp/packages \
 && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* && mkdir -p /run/sshd
# The operator mounts keys that anyone may read, and workers have new names each time.
RUN printf 'StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n' >> /etc/ssh/ssh_config \
 && printf 'StrictModes no\nPasswordAuthentication no\nHostKey /root/.ssh/id_rsa\n' >> /etc/ssh/sshd_config
COPY --from=build /out/rbm-train-mpi /usr/local/bin/
