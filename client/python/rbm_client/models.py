"""ModelService."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from rbm_client import messages as m
from rbm_client.connection import Connection, FilePath
from rbm_client.descriptions import Listing

_PIECE_BYTES = 1 << 20


def fresh_id() -> str:
    return uuid.uuid4().hex


class Models(Connection):
    """A `name` is a model's. A `model` may also be "NAME@3" or "NAME@TAG"."""

    def _pages(self, method: str, request: Any, reply: Any, field: str) -> Iterator[Any]:
        request.page_size = 1000
        while True:
            page = self._call(method, request, reply)
            yield from getattr(page, field)
            request.page_token = page.next_page_token
            if not request.page_token:
                return

    def create_model(
        self,
        name: str,
        visible_units: int = 0,
        hidden_units: int | None = None,
        *,
        columns: m.Columns | None = None,
        hidden_type: Literal["binary", "gaussian", "rectified"] = "binary",
        seed: int | None = None,
    ) -> m.Model:
        """Makes an untrained model, for train_batch(). train() needs no such call."""
        request = m.CreateModelRequest(
            name=name,
            visible_units=visible_units,
            hidden_units=hidden_units,
            columns=columns,
            hidden_type=f"HIDDEN_TYPE_{hidden_type.upper()}",
            seed=seed,
            request_id=fresh_id(),
        )
        return self._call("CreateModel", request, m.CreateModelResponse).model

    def get_model(self, model: str) -> m.VersionDetail:
        return self._call("GetModel", m.GetModelRequest(model=model), m.GetModelResponse).detail

    def list_models(self) -> list[m.Model]:
        return Listing(
            self._pages("ListModels", m.ListModelsRequest(), m.ListModelsResponse, "models")
        )

    def delete_model(self, name: str, *, force: bool = False) -> None:
        """A model that has tags is deleted only with `force`."""
        request = m.DeleteModelRequest(name=name, force=force)
        self._call("DeleteModel", request, m.DeleteModelResponse, repeatable=False)

    def list_versions(self, name: str) -> list[m.Version]:
        return Listing(
            self._pages(
                "ListVersions", m.ListVersionsRequest(name=name), m.ListVersionsResponse, "versions"
            )
        )

    def tag_version(self, model: str, tag: str, *, remove: bool = False) -> m.Version:
        request = m.TagVersionRequest(model=model, tag=tag, remove=remove)
        return self._call("TagVersion", request, m.TagVersionResponse, repeatable=False).version

    def restore_version(self, model: str) -> m.Model:
        return self._call(
            "RestoreVersion",
            m.RestoreVersionRequest(model=model),
            m.RestoreVersionResponse,
            repeatable=False,
        ).model

    def delete_version(self, model: str, *, force: bool = False) -> None:
        """A version that has tags is deleted only with `force`, and the current one never."""
        self._call(
            "DeleteVersion",
            m.DeleteVersionRequest(model=model, force=force),
            m.DeleteVersionResponse,
            repeatable=False,
        )

    def export_model(
        self, model: str, format: Literal["safetensors", "onnx"] = "safetensors"
    ) -> bytes:
        request = m.ExportModelRequest(model=model, format=f"FORMAT_{format.upper()}")
        return self._retry(
            lambda: b"".join(
                piece.data
                for piece in self._stream("ExportModel", iter([request]), m.ExportModelResponse)
            )
        )

    def import_model(self, name: str, file: bytes | FilePath) -> int:
        """Takes a safetensors file or its bytes, and returns the version that it became."""
        data, request_id = file if isinstance(file, bytes) else Path(file).read_bytes(), fresh_id()

        def attempt() -> int:
            pieces = (
                m.ImportModelRequest(
                    name=name, request_id=request_id, data=data[at : at + _PIECE_BYTES]
                )
                for at in range(0, len(data) or 1, _PIECE_BYTES)
            )
            (reply,) = self._stream("ImportModel", pieces, m.ImportModelResponse)
            return reply.version

        return self._retry(attempt)
