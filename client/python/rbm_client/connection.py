"""The channel to a server: credentials, errors and retries."""

import functools
import os
import queue
import random
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message
from tqdm import TqdmWarning

from rbm_client import messages
from rbm_client.balancing import balance

# In a notebook without ipywidgets it warns, though its plain bar works there.
with warnings.catch_warnings():
    warnings.simplefilter("ignore", TqdmWarning)
    from tqdm.auto import tqdm

Reply = TypeVar("Reply", bound=Message)
Result = TypeVar("Result")
Self = TypeVar("Self", bound="Connection")
FilePath = str | os.PathLike[str]

_MAX_MESSAGE_BYTES = 64 << 20
# What to pass or call here, by the reason of an error. The words in braces are from its metadata.
_REMEDIES = {
    "COLUMN_TYPE": "column_types",
    "DATE_ORDER": "day_first=True or day_first=False",
    "HIDDEN_LAYERS": "hidden_units",
    "JOB_HOLDS_IT": 'cancel_job("{job}")',
    "KIND": "kind",
    "LABEL_COLUMN": "label_column",
    "NEEDS_FORCE": "force=True",
    "NEEDS_LABELS": "labels or label_column",
    "NEEDS_RATINGS": "ratings=True",
    "NEEDS_SHAPE": "reshape the array to [rows, height, width]",
    "NEEDS_TOKEN": "token, token_file or RBM_TOKEN",
    "NEEDS_TRAINING": 'train() with mode="continue"',
    "NO_SUCH_DATASET": "list_datasets() shows those that exist",
    "NO_SUCH_JOB": "list_jobs() shows those that exist",
    "NO_SUCH_MODEL": "list_models() shows those that exist",
    "NO_SUCH_VERSION": 'list_versions("{model}") lists them',
    "NO_USABLE_COLUMN": "column_types",
    "NOT_A_DATE": "missing_markers",
    "NOT_A_NUMBER": "missing_markers",
    "OUTSIDE_SCALE": "scale or column_types",
    "TEXT_AMONG_NUMBERS": "missing_markers or column_types",
    "UNSEEN_CATEGORY": "unseen_as_missing=True",
}
_PATHS = {
    method.name: f"/{service.full_name}/{method.name}"
    for service in messages.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class RbmError(Exception):
    """A failed call or job. `code` names its gRPC status, such as "NOT_FOUND".

    `reason` is more particular, and empty if the server gave none. `busy` is set if the server has
    done nothing, and the same call may succeed later.
    """

    def __init__(self, code: str, message: str, reason: str = "", busy: bool = False) -> None:
        super().__init__(code, message, reason, busy)
        self.code, self.message, self.reason, self.busy = code, message, reason, busy

    def __str__(self) -> str:
        return self.message


def _read(path: FilePath | None) -> bytes | None:
    return Path(path).read_bytes() if path else None


def _find_token(
    token: str | None, token_file: FilePath | None, variables: Mapping[str, str]
) -> str | None:
    if not token and not token_file:
        token, token_file = variables.get("RBM_TOKEN"), variables.get("RBM_TOKEN_FILE")
    if not token and not token_file:
        return None
    words = (token or Path(token_file or "").read_text("utf-8-sig")).split()
    # gRPC would refuse another with an error that shows it.
    if not words or not (words[0].isascii() and words[0].isprintable()):
        raise ValueError("a token is printable ASCII, alone on its line")
    return words[0]


class Connection:
    _closed = False

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        token_file: FilePath | None = None,
        tls: bool = False,
        ca: FilePath | None = None,
        cert: FilePath | None = None,
        key: FilePath | None = None,
        retry_seconds: float = 10,
        timeout: float | None = None,
        progress: bool | None = None,
        use_variables: bool = True,
    ) -> None:
        """What is unset is read from the variables of `rbm`: RBM_SERVER, RBM_TOKEN and so on.

        `use_variables=False` turns that off. Calls are shared among several addresses, or among
        those of a DNS name.

        `ca`, `cert` and `key` are PEM files, and imply `tls`. A call that is safe to repeat is
        retried for `retry_seconds` while the server is away or busy. `timeout` is for each call
        that is no stream. Progress shows on a terminal, unless `progress` says otherwise.
        """
        if not isinstance(address, str):
            address = ",".join(address or [])
        variables: Mapping[str, str] = os.environ if use_variables else {}
        self.address: str = address or variables.get("RBM_SERVER") or "127.0.0.1:50051"
        self._retry_seconds, self._timeout, self._progress = retry_seconds, timeout, progress
        self._arguments: dict[str, Any] = {
            "address": self.address,
            "token": token,
            "token_file": token_file,
            "tls": tls,
            "ca": ca,
            "cert": cert,
            "key": key,
            "retry_seconds": retry_seconds,
            "timeout": timeout,
            "progress": progress,
            "use_variables": use_variables,
        }
        token = _find_token(token, token_file, variables)
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        target, options = balance(self.address)
        options += [
            ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            # A server that has frozen or vanished must not hold a call for ever.
            ("grpc.keepalive_time_ms", 30_000),
            ("grpc.http2.max_pings_without_data", 0),
        ]
        if self.address.startswith(("127.", "localhost:", "[::1]", "0.0.0.0:")):
            options.append(("grpc.enable_http_proxy", 0))
        ca, cert, key = (
            ca or variables.get("RBM_CA"),
            cert or variables.get("RBM_CERT"),
            key or variables.get("RBM_KEY"),
        )
        if bool(cert) != bool(key):
            raise ValueError("mutual TLS needs both cert and key")
        if tls or ca or cert or variables.get("RBM_TLS", "").lower() in ("1", "true", "yes", "on"):
            credentials = grpc.ssl_channel_credentials(_read(ca), _read(key), _read(cert))
            self._channel = grpc.secure_channel(target, credentials, options)
        else:
            self._channel = grpc.insecure_channel(target, options)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy connects afresh. A token from a file or a variable stays out of the pickle."""
        return functools.partial(type(self), **self._arguments), ()

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def _open_channel(self) -> grpc.Channel:
        if self._closed:
            raise ValueError("this client is closed; make another")
        return self._channel

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def health(self) -> bool:
        """Whether the server is ready."""
        serving = b"\x08\x01"
        check: Any = self._open_channel().unary_unary("/grpc.health.v1.Health/Check")
        try:
            return bool(check(b"", timeout=2, wait_for_ready=True) == serving)
        except grpc.RpcError:
            return False

    def _error(self, failure: grpc.RpcError) -> RbmError:
        code, message = failure.code().name, failure.details() or ""
        trailers: dict[str, Any] = dict(failure.trailing_metadata() or ())  # type: ignore[arg-type]
        status = messages.RpcStatus.FromString(trailers.get("grpc-status-details-bin", b""))
        details = {each.type_url.rpartition(".")[2]: each.value for each in status.details}
        info = messages.ErrorInfo.FromString(details.get("ErrorInfo", b""))
        if info.reason in _REMEDIES:
            message += f" ({_REMEDIES[info.reason].format_map(info.metadata)})"
        if code == "UNAVAILABLE":
            remedy = "start one with `rbm-server` or Client.local(), or check the address and TLS"
            message = f"no server answers at {self.address}; {remedy} ({message})"
        return RbmError(code, message, info.reason, "RetryInfo" in details)

    def _retry(self, action: Callable[[], Result], repeatable: bool = True) -> Result:
        """A busy server has done nothing. One that was lost may have done all."""
        pause, deadline = 0.05, None
        while True:
            try:
                return action()
            except RbmError as error:
                # gRPC itself drops calls when its buffers are full, and then gives no reason.
                dropped = error.code == "UNAVAILABLE" or (
                    error.code == "RESOURCE_EXHAUSTED" and not error.reason
                )
                deadline = deadline or time.monotonic() + self._retry_seconds
                if (
                    not (error.busy or (repeatable and dropped))
                    or time.monotonic() + pause > deadline
                ):
                    raise
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 1)

    def _call(
        self, method: str, request: Message, reply: type[Reply], repeatable: bool = True
    ) -> Reply:
        send: Any = self._open_channel().unary_unary(_PATHS[method])
        data = request.SerializeToString()

        def attempt() -> Reply:
            try:
                return reply.FromString(send(data, timeout=self._timeout, metadata=self._metadata))
            except grpc.RpcError as failure:
                raise self._error(failure) from None

        return self._retry(attempt, repeatable and len(data) <= _MAX_MESSAGE_BYTES)

    def _stream(
        self, method: str, requests: Iterator[Message], reply: type[Reply]
    ) -> Iterator[Reply]:
        """For streams either way. An error from `requests` cancels the call, and is raised here."""
        failures: list[Exception] = []
        calls: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def serialized() -> Iterator[bytes]:
            try:
                yield from (request.SerializeToString() for request in requests)
            except Exception as failure:
                failures.append(failure)
                calls.get().cancel()

        open_stream: Any = self._open_channel().stream_stream(_PATHS[method])
        calls.put(call := open_stream(serialized(), metadata=self._metadata))
        try:
            yield from map(reply.FromString, call)
        except grpc.RpcError as failure:
            raise (failures[0] if failures else self._error(failure)) from None
        finally:
            call.cancel()

    def _bar(self, label: str, total: float, unit: str = "row") -> "tqdm[Any]":
        disable = None if self._progress is None else not self._progress
        delay = 0 if self._progress else 0.5
        return tqdm(desc=label, total=total, unit=unit, disable=disable, delay=delay, leave=False)
