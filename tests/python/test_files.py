"""What the commands do to users' files, and the memory that large ones take."""

import gzip
import json
import os
import subprocess

import numpy as np
import pytest
from conftest import PROGRAMS, bits, features_of, random_model


@pytest.fixture
def tensors(client):
    tensors, file = random_model(6, 3)
    client.import_model("m", file)
    return tensors


@pytest.fixture
def rows(tmp_path):
    np.savetxt(tmp_path / "in.csv", bits(20, 6), delimiter=",", fmt="%d")
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    "command", ["features", "reconstruct", "impute", "score", "anomalies", "decode", "sample"]
)
def test_an_output_that_is_an_input_is_refused(server, tensors, rows, command):
    before = rows.read_bytes()
    (rows.parent / "soft.csv").symlink_to(rows)
    (rows.parent / "hard.csv").hardlink_to(rows)
    given = ["--from", rows] if command == "sample" else [rows]
    for name in ("in.csv", "./in.csv", "soft.csv", "hard.csv"):
        done = server.rbm(command, "m", *given, "-o", f"{rows.parent}/{name}")
        assert done.returncode == 1 and "would replace the input" in done.stderr
    assert rows.read_bytes() == before


@pytest.mark.parametrize("name", ["out.csv", "out.safetensors", "out.html"])
def test_a_replaced_output_keeps_its_permissions_and_its_link(server, tensors, rows, name):
    output, link = rows.parent / name, rows.parent / f"link-{name}"
    output.write_text("old")
    output.chmod(0o600)
    link.symlink_to(output)
    command = {"csv": ["features", "m", rows], "safetensors": ["export", "m"]}
    done = server.rbm(*command.get(name[4:], ["report", "m"]), "-o", link)
    assert done.returncode == 0, done.stderr
    assert link.is_symlink() and output.read_bytes() != b"old"
    assert output.stat().st_mode & 0o777 == 0o600


def test_every_member_of_a_gzip_file_is_read_or_the_file_is_refused(server, tensors, rows):
    member = gzip.compress(rows.read_bytes())
    zipped, output = rows.parent / "in.csv.gz", rows.parent / "out.npy"

    def features(content):
        zipped.write_bytes(content)
        return server.rbm("features", "m", zipped, "-o", output)

    assert json.loads(features(member + member + bytes(600_000)).stdout)["rows"] == 40
    for damaged in (b"\x1e" + member[1:], b"\0" + member[1:], member[:1], member[:-3], b"junk"):
        done = features(member + damaged)
        assert done.returncode == 1 and "the gzip data is" in done.stderr


def test_a_column_major_array_needs_no_temporary_folder(server, tensors, tmp_path):
    array = np.asfortranarray(bits(50, 6))
    np.save(tmp_path / "in.npy", array)
    (tmp_path / "in.npy.gz").write_bytes(gzip.compress((tmp_path / "in.npy").read_bytes()))

    def features(name, folder):
        command = [PROGRAMS / "rbm", "--server", server.address, "features", "m", tmp_path / name]
        command += ["-o", tmp_path / "out.npy"]
        environment = os.environ | {"TMPDIR": str(folder)}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    for name, folder in (("in.npy", tmp_path / "absent"), ("in.npy.gz", tmp_path)):
        assert features(name, folder).returncode == 0
        expected = features_of(tensors, array)
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-5)
    assert "TMPDIR" in features("in.npy.gz", tmp_path / "absent").stderr


def many_text_columns(file):
    file.write(",".join(f"c{c}" for c in range(3000)) + ",bit\n")
    for r in range(1100):
        file.write(f"w{r % 1099}," * 3000 + f"{r % 2}\n")


def long_texts(file):
    file.write("essay,bit\n")
    for r in range(1100):
        file.write(f"{'x' * 100_000}{r % 1099},{r % 2}\n")


@pytest.mark.parametrize("write", [many_text_columns, long_texts])
def test_inferring_columns_stays_within_the_memory(serve, tmp_path, write):
    server = serve("--memory", "256MiB")
    with (tmp_path / "in.csv").open("w") as file:
        write(file)
    done = server.rbm("train", "m", tmp_path / "in.csv", "--epochs", "1")
    assert done.returncode == 0, done.stderr
    assert server.status("VmHWM") < 256


def test_categories_with_much_text_are_all_found(server, client, tmp_path):
    words = [f"{'x' * 50_000}{number}" for number in range(100)]
    (tmp_path / "in.csv").write_text("word,bit\n" + "".join(f"{word},1\n" for word in words * 5))
    assert server.rbm("train", "m", tmp_path / "in.csv", "--epochs", "1").returncode == 0
    assert list(client.get_model("m").columns.list[0].categories) == sorted(words)


def test_the_report_of_a_wide_model_takes_little_memory(server, client, tmp_path):
    client.import_model("m", random_model(100_000, 4, spread=0.01)[1])
    command = [PROGRAMS / "rbm", "--server", server.address, "report", "m"]
    process = subprocess.Popen([*command, "-o", tmp_path / "m.html"], stdout=subprocess.DEVNULL)
    peak = 0
    # The child's own peak, since getrusage() would count what it inherited from this process.
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak] + [int(line.split()[1]) for line in status if "VmHWM" in line])
    assert process.returncode == 0
    assert 0 < peak < 200 * 1024
