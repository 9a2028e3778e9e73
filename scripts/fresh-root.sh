# shellcheck shell=bash
# For other scripts to source. Keeps a root of this machine's distribution with nothing but Python,
# whose pip installs into a virtual environment, and from the folder /wheelhouse alone.

root=
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# The arguments are copied to its top.
make_root() {
  root=$(mktemp -d)
  chmod 755 "$root"
  as_root debootstrap --variant=minbase --include=python3-venv \
    "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root" >/dev/null
  as_root cp -r "$@" "$root"
  as_root mkdir "$root/ccache"
  inside python3 -m venv /environment
}

delete_root() {
  [[ -n $root ]] || return 0
  as_root rm -rf --one-file-system "$root"
  root=
  # What was compiled inside would otherwise stay the superuser's.
  as_root chown -R "$(id -u):$(id -g)" "$(ccache --get-config cache_dir)"
}

# Runs a command there, with none of our variables. It shares our compiler cache. The mounts are in
# a namespace of their own, and so end with it.
inside() {
  # shellcheck disable=SC2016
  as_root unshare --mount sh -ec 'root=$0 cache=$1; shift
    for folder in proc dev sys; do mount --rbind "/$folder" "$root/$folder"; done
    mount --bind "$cache" "$root/ccache"
    exec chroot "$root" env -i PATH=/environment/bin:/usr/sbin:/usr/bin:/sbin:/bin CCACHE_DIR=/ccache \
      PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheelhouse "$@"' "$root" "$(ccache --get-config cache_dir)" "$@"
}

install_inside() {
  inside env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}
