"""The manual's examples run and print what it shows, and its links lead somewhere.

With RBM_UPDATE_MANUAL=1, their output and their pictures are written into the manual instead.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAMS, ROOT
from manual import BLOCK, Reader, examples_in, nearly_same

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
UPDATE = bool(os.getenv("RBM_UPDATE_MANUAL"))
FIRST_SESSION = "cli.md#a-first-session"
SETTINGS = {
    "MPLBACKEND": "agg",
    # Open MPI may then run as root and on any number of cores, and stays on this machine.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PMIX_MCA_ptl_base_if_include": "lo",
}


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """In a folder that looks like the top of a built checkout, with the programs installed."""
    (tmp_path / "build").symlink_to(PROGRAMS)
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)
    with contextlib.closing(Reader()) as opened:
        yield opened


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_in(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_print_what_the_page_shows(page, reader):
    text = page.read_text()
    if FIRST_SESSION in text:
        for example in examples_in((ROOT / "docs/cli.md").read_text())[:2]:
            reader.run(example)
    results = [(example, reader.run(example)) for example in examples_in(text)]
    for example, printed in reversed(results):
        if printed is None or not example.output:
            continue
        if UPDATE:
            text = text[: example.output.start(2)] + printed + text[example.output.end(2) :]
        else:
            assert example.agrees_with(printed), f"{example.code}\nprints\n\n{printed}"
    for picture in re.findall(r"\]\(([^)]+\.png)\)", text):
        drawn = Path(Path(picture).name).read_bytes()
        assert drawn.startswith(b"\x89PNG")
        if UPDATE:
            (page.parent / picture).write_bytes(drawn)
    if UPDATE:
        page.write_text(text)


def test_output_agrees_only_with_the_same_words_and_close_numbers():
    assert nearly_same("error  0.50 in row 12", "error 0.55 in row 12")
    assert not nearly_same("error 0.50 in row 12", "error 0.95 in row 12")
    assert not nearly_same("error 0.50 in row 12", "error 0.50 in column 12")
    assert not nearly_same("error 0.50", "error 0.50 0.50")


def test_no_block_escapes_the_tests():
    outputs = {"text", "text varies", "text error"}
    for page in PAGES:
        text = page.read_text()
        marks = [mark for mark, _ in BLOCK.findall(text)]
        assert 2 * len(marks) == text.count("```"), page
        assert set(marks) <= {"sh", "python", "cpp", "console", "math", *outputs}, page
        checked = sum(bool(example.output) for example in examples_in(text))
        assert checked == sum(mark in outputs for mark in marks), page


def test_the_cpp_example_is_a_program_that_writes_a_model(reader):
    blocks = [block for page in PAGES for block in BLOCK.findall(page.read_text())]
    shown = [code for mark, code in blocks if mark == "cpp"]
    assert shown == [(ROOT / "docs/examples/fit.cc").read_text()]
    subprocess.run([PROGRAMS / "rbm-fit-example"], check=True)
    subprocess.run("rbm --data-dir data import m customers.safetensors".split(), check=True)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    broken, from_readme = [], set()
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
            if page.name == "README.md":
                from_readme.add(target)
    assert broken == []
    assert set(PAGES[1:]) <= from_readme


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
