import os

import grpc

from rbm_client.connection import FilePath, RbmError
from rbm_client.inference import Inference
from rbm_client.local import PrivateServer
from rbm_client.training import Training


class Client(Training, Inference):
    """A connection to one server, with a method for each of its calls. Thread-safe.

    Rows are NumPy arrays, SciPy sparse matrices or frames, of any size. Failures raise
    RbmError with the server's message.
    """

    _private_server: PrivateServer | None = None

    @classmethod
    def local(
        cls,
        data_dir: FilePath | None = None,
        *,
        threads: int | None = None,
        memory: int | str | None = None,
        retry_seconds: float = 10,
        timeout: float | None = None,
        progress: bool | None = None,
    ) -> "Client":
        """A client with a server of its own, which no other user or machine can reach.

        The models are kept in `data_dir`, an ordinary data directory. Without one, nothing is kept.
        The server ends with close(), with the client, or with this process, however that ends.
        `threads` and `memory`, such as "2GiB", are the server's options. No RBM_* variable applies,
        but OMP_NUM_THREADS bounds the default of `threads`.
        """
        folder = None if data_dir is None else os.path.expanduser(data_dir)
        options = []
        for name, value in {"--data-dir": folder, "--threads": threads, "--memory": memory}.items():
            if value is not None:
                options += [name, str(value)]
        server = PrivateServer(options)
        client = cls(
            server.address,
            retry_seconds=retry_seconds,
            timeout=timeout,
            progress=progress,
            use_variables=False,
        )
        client._private_server = server
        return client

    def close(self) -> None:
        super().close()
        if self._private_server:
            self._private_server.stop()

    def _error(self, failure: grpc.RpcError) -> RbmError:
        lost = failure.code() == grpc.StatusCode.UNAVAILABLE
        if lost and self._private_server and (cause := self._private_server.why_it_ended()):
            self._retry_seconds = 0  # It will not be back.
            return RbmError("UNAVAILABLE", f"{cause}; Client.local() starts another")
        return super()._error(failure)
