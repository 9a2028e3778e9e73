"""What all estimators do to have a server work on their model."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from sklearn.utils import check_random_state

from rbm_client import messages as m
from rbm_client.client import Client
from rbm_client.connection import RbmError
from rbm_client.local import find_program
from rbm_client.models import fresh_id

# The parameters that every estimator has for this, as scikit-learn checks them.
SERVER_CONSTRAINTS: dict[str, Any] = {
    "server": [str, list, tuple, None],
    "options": [dict, None],
    "client_options": [dict, None],
}
# The other options of a client are credentials, which a private server has no use for.
_PRIVATE_OPTIONS = ("progress", "retry_seconds", "timeout")
_PAUSE_SECONDS = 2
# Errors with these reasons name an option of Client.train() that is no parameter of an estimator.
_IN_OPTIONS = {
    "DATE_ORDER": '"day_first": ...',
    "NOT_A_DATE": '"missing_markers": [...]',
    "NOT_A_NUMBER": '"missing_markers": [...]',
    "TEXT_AMONG_NUMBERS": '"missing_markers": [...]',
}


class RbmValueError(RbmError, ValueError):
    """scikit-learn's tools expect a ValueError for bad parameters and rows."""


@contextlib.contextmanager
def value_errors() -> Iterator[None]:
    try:
        yield
    except RbmError as error:
        if error.code != "INVALID_ARGUMENT":
            raise
        message = error.message
        if option := _IN_OPTIONS.get(error.reason):
            message += f"; an estimator is made with options={{{option}}}"
        raise RbmValueError(error.code, message, error.reason) from None


def forget_fit(estimator: Any) -> None:
    """A fit that fails must not leave the earlier one's model beside its own shape."""
    for name in [name for name in vars(estimator) if name.endswith("_") or name == "_online"]:
        delattr(estimator, name)


def fresh_seed(estimator: Any) -> int:
    return int(check_random_state(estimator.random_state).randint(2**31 - 1))


def _is_private(estimator: Any) -> bool:
    return not (estimator.server or os.getenv("RBM_SERVER")) and bool(find_program("rbm-server"))


def _connect(estimator: Any) -> Client:
    options = {"progress": bool(estimator.verbose), **(estimator.client_options or {})}
    if not _is_private(estimator):
        return Client(estimator.server, **options)
    return Client.local(**{key: options[key] for key in _PRIVATE_OPTIONS if key in options})


class Scratch:
    """A model's name of its own on an estimator's server. The model goes when this does.

    If the server is a private one, it goes too. None is shared by a whole process, since
    joblib's workers outlive their tasks by minutes, and would keep it that long.
    """

    def __init__(self, estimator: Any) -> None:
        self.client, self.name = _connect(estimator), f"sklearn-{fresh_id()}"
        self.remove = weakref.finalize(self, self._remove, self.client, self.name, os.getpid())

    def exists(self) -> bool:
        return any(model.name == self.name for model in self.client.list_models())

    @staticmethod
    def _remove(client: Client, name: str, owner: int) -> None:
        if os.getpid() != owner:
            return  # A forked child's copy.
        with client, contextlib.suppress(RbmError):
            for job in client.list_jobs(name):
                if job.state in (m.Job.STATE_QUEUED, m.Job.STATE_RUNNING):
                    with contextlib.suppress(RbmError):
                        client.cancel_job(job.id)
            client.delete_model(name)


@contextlib.contextmanager
def hosted(estimator: Any) -> Iterator[tuple[Client, str]]:
    """A client and a free name for a model, for the length of one call."""
    scratch = Scratch(estimator)
    try:
        with value_errors():
            yield scratch.client, scratch.name
    finally:
        scratch.remove()


class _Pause:
    """The time after a call with a model's file. It may hold the model ready for another."""

    def __init__(self, file: bytes, scratch: Scratch | None) -> None:
        self.scratch, self._file = scratch, file
        self._process, self._end = os.getpid(), time.monotonic() + _PAUSE_SECONDS
        # Whoever takes this, the timer or the next call, has the scratch.
        self._claim = threading.Lock()
        self._timer = threading.Timer(_PAUSE_SECONDS, self._expire, [weakref.ref(self)])
        self._timer.daemon = True
        if scratch:
            self._timer.start()

    @staticmethod
    def _expire(reference: "weakref.ref[_Pause]") -> None:
        if (pause := reference()) and pause._claim.acquire(blocking=False) and pause.scratch:
            pause.scratch.remove()

    def resume(self, file: bytes) -> bool:
        """Whether a call with this file may go on from here."""
        if file is not self._file or os.getpid() != self._process or time.monotonic() > self._end:
            return False
        self._timer.cancel()
        return self._claim.acquire(blocking=False)


_pauses: "weakref.WeakKeyDictionary[Any, _Pause]" = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def lent(estimator: Any, file: bytes) -> Iterator[tuple[Client, str]]:
    """A client and the name of the model in `file`, for the length of one call.

    A private server takes far longer to start than to answer. So an estimator that is called twice
    in quick succession, as in a loop, keeps its server until the calls stop.
    """
    pause = _pauses.pop(estimator, None)
    resumed = pause if pause and pause.resume(file) else None
    ready = resumed.scratch if resumed else None
    scratch, keep = ready or Scratch(estimator), False
    try:
        with value_errors():
            if not ready:
                scratch.client.import_model(scratch.name, file)
            yield scratch.client, scratch.name
        keep = resumed is not None and _is_private(estimator)
    finally:
        if not keep:
            scratch.remove()
    _pauses[estimator] = _Pause(file, scratch if keep else None)
