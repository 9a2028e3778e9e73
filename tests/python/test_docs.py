"""Runs the `sh` and `python` blocks of each page, in order, in a folder with the files they name.

Blocks marked `console` build or install something, and scripts/test-* cover those.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from conftest import PROGRAMS, ROOT, customers, free_address

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text())
]
START = "build/rbm-server --http-listen 127.0.0.1:8080 &\nbuild/rbm train shop rows.csv\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "build").symlink_to(PROGRAMS)
    for name in ("rows.csv", "unseen.csv"):
        customers().to_csv(tmp_path / name, index=False)
    blocks = BLOCK.findall(page.read_text())
    # Only the README starts its own server.
    script = "" if page.name == "README.md" else START
    script += "".join(
        text
        for kind, text in blocks
        if kind == "sh" and (shutil.which("grpcurl") or "grpcurl" not in text)
    )
    python = "".join(text for kind, text in blocks if kind == "python")
    script += f"{sys.executable} - <<'END'\n{python}END\n"
    address = free_address()
    script = script.replace("127.0.0.1:50051", address).replace("127.0.0.1:8080", free_address())
    script = script.replace("127.0.0.1:50052", free_address())
    environment = os.environ | {
        "RBM_LISTEN": address,
        "RBM_SERVER": address,
        "PYTHONPATH": str(ROOT / "client/python"),
    }
    environment["PATH"] += f":{PROGRAMS}"
    with subprocess.Popen(
        ["bash", "-exo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=environment,
        start_new_session=True,
    ) as shell:
        try:
            assert shell.wait(300) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def test_every_commands_help_has_an_example():
    def run(*words):
        return subprocess.run(
            [PROGRAMS / words[0], *words[1:]], capture_output=True, text=True, check=True
        ).stdout

    commands = re.findall(r"^  ([a-z]+)  ", run("rbm", "--help"), re.M)
    assert {"train", "bench", "import"} <= set(commands)
    for command in commands:
        assert f"Example: rbm {command}" in run("rbm", command, "--help")
    assert "Example: rbm-server" in run("rbm-server", "--help")
    version = re.search(
        r'^version = "(.*)"', (ROOT / "client/python/pyproject.toml").read_text(), re.M
    )[1]
    assert [run(program, "--version").split()[1] for program in ("rbm", "rbm-server")] == [
        version
    ] * 2
