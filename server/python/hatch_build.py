"""Compiles the programs into the wheel. The variable CMAKE_ARGS may hold arguments for CMake."""

import os
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ["rbm", "rbm-server"]


def compile_programs(build: Path) -> None:
    # With this, a ccache that the user has turned on serves any copy of the sources.
    defaults = {"CCACHE_BASEDIR": str(ROOT)}
    defaults["CMAKE_BUILD_PARALLEL_LEVEL"] = str(len(os.sched_getaffinity(0)))
    options = ["-DRBM_BUILD_TESTS=OFF", *shlex.split(os.getenv("CMAKE_ARGS", ""))]
    for command in (
        ["cmake", "-S", str(ROOT), "-B", ".", "-G", "Ninja", "--log-level=WARNING", *options],
        ["cmake", "--build", ".", "--target", *PROGRAMS],
        ["strip", *PROGRAMS],
    ):
        subprocess.run(command, cwd=build, env=defaults | dict(os.environ), check=True)


def explain(failure: Exception) -> str:
    """Asked only after a failure, since the libraries need not come from Debian's packages."""
    query = ["bash", str(ROOT / "scripts/install-packages"), "--missing", "compile"]
    missing = " ".join(subprocess.check_output(query, text=True).split())
    message = f"rbm-server could not be compiled: {failure}"
    if missing:
        message += (
            "\nIt needs these packages, as Debian and Ubuntu name them. Install them and try again:"
            f"\n    sudo apt-get install --no-install-recommends {missing}"
        )
    return message


class CompilePrograms(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Beside build/, so that the compiler sees the same relative paths as there.
        self._build = tempfile.TemporaryDirectory(prefix="build-wheel-", dir=ROOT)
        build = Path(self._build.name)
        try:
            compile_programs(build)
        except (subprocess.CalledProcessError, FileNotFoundError) as failure:
            self._build.cleanup()
            # A traceback would bury the remedy.
            raise SystemExit(explain(failure)) from None
        for name in PROGRAMS:
            build_data["force_include"][str(build / name)] = f"rbm_server/bin/{name}"
        build_data["pure_python"] = False
        # The programs do not link to Python, so one wheel serves all its versions.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._build.cleanup()
