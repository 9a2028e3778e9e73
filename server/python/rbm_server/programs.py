"""Where the programs lie, and the commands that stand for them in the environment."""

import os
import signal
import sys

# Not pathlib, whose import would slow down every command.
FOLDER = os.path.join(os.path.dirname(__file__), "bin")


def _become(name: str) -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(os.path.join(FOLDER, name), [name, *sys.argv[1:]])


def client() -> None:
    _become("rbm")


def server() -> None:
    _become("rbm-server")
