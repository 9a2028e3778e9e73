"""The page of `rbm report`, for a notebook. That program writes it."""

import csv
import html
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rbm_client.connection import FilePath, RbmError
from rbm_client.local import find_program
from rbm_client.tables import Rows, Table, spell_all


@dataclass(frozen=True, repr=False)
class Report:
    """A page about one version, which needs no other file. A notebook shows it inline."""

    model: str
    html: str

    def save(self, path: FilePath) -> None:
        Path(path).write_text(self.html, "utf-8")

    def __repr__(self) -> str:
        return f"<Report on {self.model}; a notebook shows it, and save(path) writes it>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart, and lets no script run in it.
        # It grows to the page's height, which is 0 while the notebook has it out of sight.
        return (
            f'<iframe title="Report" sandbox="allow-same-origin" srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:44rem;border:0" onload="const height = '
            "this.contentDocument.documentElement.scrollHeight; "
            "if (height) this.style.height = height + 'px'\"></iframe>"
        )


def _write(table: Table, folder: Path) -> list[str]:
    """Returns the arguments that make `rbm` read the table."""
    rows = Rows(table, spelled=True)
    cells = rows.cells.toarray() if rows.sparse else rows.cells
    if not rows.names and not rows.text:
        np.save(folder / "rows.npy", cells)
        return [str(folder / "rows.npy")]
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        # Unquoted, a row that begins with # would be a comment.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerows([rows.names] if rows.names else [])
        writer.writerows(spell_all(cells).tolist())
    header = "--header" if rows.names else "--no-header"
    return [str(folder / "rows.csv"), header, "--delimiter", ",", "--decimal", "."]


def _environment(connection: Mapping[str, Any]) -> dict[str, str]:
    """Credentials go as variables, since other users can read a command's arguments."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if connection["use_variables"] or not name.startswith("RBM_")
    }
    if connection["token_file"]:
        variables.pop("RBM_TOKEN", None)
    names = ("token", "token_file", "tls", "ca", "cert", "key")
    return variables | {
        f"RBM_{key.upper()}": str(connection[key]) for key in names if connection[key]
    }


def make_report(
    connection: Mapping[str, Any], model: str, rows: Table, seed: int | None, unseen: bool
) -> Report:
    """`connection` has the arguments of the client."""
    program = find_program("rbm")
    if program is None:
        raise RbmError(
            "FAILED_PRECONDITION",
            "a report needs the package rbm-server, or the program rbm on PATH",
        )
    with tempfile.TemporaryDirectory(prefix="rbm-report-") as folder:
        page = Path(folder, "report.html")
        command = [str(program), "--server", connection["address"], "report", model]
        command += [] if rows is None else _write(rows, Path(folder))
        command += ["-o", str(page), *([] if seed is None else ["--seed", str(seed)])]
        command += ["--unseen-as-missing"] if unseen else []
        done = subprocess.run(command, env=_environment(connection), capture_output=True, text=True)
        if done.returncode != 0:
            raise RbmError("UNKNOWN", done.stderr.strip().removeprefix("rbm: "))
        return Report(model, page.read_text("utf-8"))
