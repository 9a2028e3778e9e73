"""Reads and runs the examples of the manual. docs/architecture.md lists the kinds of block."""

import contextlib
import io
import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
import warnings
from dataclasses import dataclass

from conftest import free_address

BLOCK = re.compile(r"^```([a-z ]*)\n(.*?)^```\n", re.M | re.S)
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
# Durations differ between any two runs. Whether a small table overfits can depend on rounding.
FLEETING = re.compile(r"[\d.]+ s\b|DiagnosisWarning: the run overfitted.*\n")
ADDRESSES = ("127.0.0.1:50051", "127.0.0.1:50052", "127.0.0.1:8080")


@dataclass
class Example:
    language: str
    code: str
    # The block of text that follows it, if one does.
    output: re.Match | None

    def marked(self, word):
        return bool(self.output) and word in self.output[1].split()

    def agrees_with(self, printed):
        shown, printed = (FLEETING.sub("", text) for text in (self.output[2], printed))
        if self.marked("varies"):
            shown, printed = shown.splitlines(), printed.splitlines()
            return len(shown) == len(printed) and nearly_same(shown[0], printed[0])
        return nearly_same(shown, printed)


def nearly_same(shown, printed):
    ours, theirs = NUMBER.split(shown), NUMBER.split(printed)
    return [text.split() for text in ours[::2]] == [text.split() for text in theirs[::2]] and all(
        math.isclose(float(a), float(b), rel_tol=0.2, abs_tol=0.05)
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


def examples_in(text):
    blocks = list(BLOCK.finditer(text))
    return [
        Example(block[1], block[2], after if after and after[1].startswith("text") else None)
        for block, after in zip(blocks, [*blocks[1:], None], strict=False)
        if block[1] in ("sh", "python")
    ]


class Reader:
    """Runs examples in the current folder, on free ports. Python's examples share their names."""

    def __init__(self):
        self.addresses = {usual: free_address() for usual in ADDRESSES}
        self.names = {"__name__": "__main__"}
        self.shells = []

    def run(self, example):
        """What it prints, or None if it needs grpcurl, which only scripts/check-api installs."""
        code = example.code
        if "grpcurl" in code and not shutil.which("grpcurl"):
            return None
        for usual, free in self.addresses.items():
            code = code.replace(usual, free)
        run = self._shell if example.language == "sh" else self._python
        printed = run(code, example.marked("error"))
        for usual, free in self.addresses.items():
            printed = printed.replace(free, usual)
        return "".join(line.rstrip() + "\n" for line in printed.strip("\n").splitlines())

    def _shell(self, code, must_fail):
        address = self.addresses[ADDRESSES[0]]
        # A file and not a pipe, since a server that the example starts would keep a pipe open.
        with tempfile.TemporaryFile("a+") as log:
            shell = subprocess.Popen(
                ["bash", "-eo", "pipefail", "-c", code],
                env=os.environ | {"RBM_LISTEN": address, "RBM_SERVER": address},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            self.shells.append(shell)
            status = shell.wait(300)
            log.seek(0)
            printed = log.read()
        assert bool(status) == must_fail, f"{code}\n{printed}"
        return printed

    def _python(self, code, must_fail):
        log = io.StringIO()
        with contextlib.redirect_stdout(log), warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda text, kind, *_: print(f"{kind.__name__}: {text}")
            try:
                exec(code, self.names)
            except Exception as error:
                if not must_fail:
                    raise
                print(f"{type(error).__name__}: {error}")
            else:
                assert not must_fail, code
        return log.getvalue()

    def close(self):
        self.names.clear()
        for shell in self.shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
