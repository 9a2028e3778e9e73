# shellcheck shell=bash
# For other scripts to source. `python_env NAME REQUIREMENT...` makes an environment under the
# user's cache that holds them, from PyPI, and prints its folder.

python_env() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/rbm-$1
  shift
  if [[ $(cat "$folder/requirements" 2>/dev/null) != "$*" ]]; then
    echo "Installing into $folder: $*" >&2
    /usr/bin/python3 -m venv "$folder" >&2 &&
      "$folder/bin/pip" install --quiet --no-compile "$@" >&2 || return
    echo "$*" >"$folder/requirements"
  fi
  echo "$folder"
}

# The one that the tests and the lint use.
test_env() {
  local folder
  folder=$(python_env python googleapis-common-protos grpcio-reflection grpcio-tools hatchling \
    matplotlib mypy narwhals onnx onnxruntime pandas pandas-stubs polars pyarrow pytest pyyaml requests ruff \
    safetensors scikit-learn tqdm 'tritonclient[grpc,http]' types-grpcio types-protobuf types-tqdm xxhash) &&
    "$folder/bin/python" client/python/hatch_build.py >&2 && echo "$folder"
}

# KServe and tritonclient need different releases of protobuf.
kserve_env() { python_env kserve kserve; }

# The benchmarks' peers, and what the client needs. It takes some 6 GB.
peers_env() {
  python_env peers grpcio learnergy matplotlib narwhals onnx onnxruntime openvino pandas protobuf \
    requests safetensors scikit-learn torch tqdm xxhash
}
