# shellcheck shell=bash
# For other scripts to source. Starts a server on a free loopback port, with its data in a temporary
# folder, and stops it when the script ends. Sets RBM_SERVER and `scratch`.
# RBM_PROGRAMS names another folder of built programs.

programs=${RBM_PROGRAMS:-build}

stop_server() {
  kill "$server_pid" 2>/dev/null || true
  wait "$server_pid" || true
  rm -rf "$scratch"
}

start_server() {
  scratch=$(mktemp -d)
  : >"$scratch/server.log"
  "$programs/rbm-server" --listen 127.0.0.1:0 --data-dir "$scratch/data" 2>"$scratch/server.log" &
  server_pid=$!
  trap stop_server EXIT
  until RBM_SERVER=$(grep -oP 'listening on \K\S+' "$scratch/server.log"); do
    if ! kill -0 "$server_pid" 2>/dev/null; then
      cat "$scratch/server.log" >&2
      exit 1
    fi
    sleep 0.1
  done
  export RBM_SERVER
}
