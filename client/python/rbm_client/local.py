"""Runs `rbm-server --private` as a child process. The server itself sees to privacy and cleanup."""

import importlib
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Literal

from rbm_client.connection import RbmError


def find_program(name: Literal["rbm-server", "rbm"]) -> Path | None:
    """That of the package rbm-server, or else the one on PATH. None if it is not installed."""
    try:
        folder = importlib.import_module("rbm_server.programs").FOLDER
    except ModuleNotFoundError:
        folder = None
    found = shutil.which(name, path=folder)
    return Path(found) if found else None


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes], parent: int) -> None:
    # A forked child has a copy of the object, but the server is not its own.
    if os.getpid() == parent:
        with process, log:
            process.terminate()


class PrivateServer:
    """It runs until stop(), the end of this object, or the end of this process."""

    def __init__(self, options: Sequence[str]) -> None:
        program = find_program("rbm-server")
        if program is None:
            raise RbmError(
                "FAILED_PRECONDITION",
                "a private server needs the package rbm-server, or the program rbm-server on PATH",
            )
        self._parent = os.getpid()
        self._log = tempfile.TemporaryFile()
        self._process = subprocess.Popen(
            [program, "--private", *options],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self.stop = weakref.finalize(self, _stop, self._process, self._log, self._parent)
        try:
            assert self._process.stdout
            self.address = self._process.stdout.readline().decode().strip()
            if not self.address:
                self._process.wait()
                raise RbmError("FAILED_PRECONDITION", self._last_words() or self._ending())
        except BaseException:
            self.stop()
            raise

    def why_it_ended(self) -> str | None:
        """For when a call has lost the server. None if it still runs, or is not ours to ask."""
        if os.getpid() != self._parent or not self.stop.alive:
            return None
        try:
            # Its connections close a moment before it has ended.
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            return None
        return ": ".join(filter(None, [self._ending(), self._last_words()]))

    def _ending(self) -> str:
        status = self._process.returncode
        return f"the private server ended with {'signal' if status < 0 else 'status'} {abs(status)}"

    def _last_words(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip().removeprefix("rbm-server: ")
