"""Compiles the API for rbm_client.messages. Hatch runs this in a build, and so may you."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent


def compile_api() -> None:
    # As one file, the API becomes one module.
    text = "".join(path.read_text() for path in sorted(HERE.glob("../../proto/rbm/v1/*.proto")))
    if not text and (HERE / "rbm_client/messages.binpb").exists():
        return  # A source distribution has the results instead.
    if not text:
        raise FileNotFoundError(
            "the package is built from the API's files in proto/rbm/v1, two folders up; "
            "install it from a whole copy of the repository"
        )
    head = 'syntax = "proto3"; package rbm.v1; import "google/protobuf/timestamp.proto";\n'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "api.proto").write_text(
            head + re.sub(r"(?m)^(syntax|package|import) .*", "", text)
        )
        descriptors = f"--descriptor_set_out={HERE / 'rbm_client/messages.binpb'}"
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        subprocess.run([*protoc, descriptors, "--pyi_out=.", "api.proto"], cwd=folder, check=True)
        shutil.copy(Path(folder, "api_pb2.pyi"), HERE / "rbm_client/messages.pyi")


class CompileApi(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compile_api()


if __name__ == "__main__":
    compile_api()
