"""Files as people save them are read right, or refused by name."""

import bz2
import io
import json
import lzma
import subprocess

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from conftest import PROGRAMS, ROOT
from rbm_client import messages as m
from sklearn.datasets import dump_svmlight_file

CASES = ROOT / "tests/fixtures/cases"


class Shell:
    """The command line, on the model m. A file is a case's name, or a path."""

    def __init__(self, server, client, folder):
        self.server, self.client, self.folder = server, client, folder

    def run(self, command, *arguments, **more):
        words = [PROGRAMS / "rbm", "--server", self.server.address, command, "m", *arguments]
        return subprocess.run(list(map(str, words)), capture_output=True, text=True, **more)

    def write(self, text, name="rows.csv"):
        (self.folder / name).write_text(text)
        return self.folder / name

    def try_training(self, file, *options):
        return self.run("train", CASES / file, "--epochs", 2, "--hidden", 4, *options)

    def train(self, file, *options):
        """Returns all that it said."""
        ended = self.try_training(file, *options)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout + ended.stderr

    def refusal(self, file, *options):
        ended = self.try_training(file, *options)
        assert ended.returncode == 1, ended.stdout
        return ended.stderr

    def output(self, command, *arguments):
        ended = self.run(command, *arguments, "-o", "-")
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def table(self, command, *arguments):
        text = self.output(command, *arguments)
        return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)

    def features(self, file, *options):
        return self.output("features", CASES / file, *options)

    def columns(self):
        return {each.name: each for each in self.client.get_model("m").columns.list}

    def categories(self, name):
        return set(self.columns()[name].categories)

    def rows(self):
        training = self.client.get_model("m").training
        return training.train_rows + training.valid_rows


@pytest.fixture
def shell(server, client, tmp_path):
    return Shell(server, client, tmp_path)


def table_of(words, count=24):
    return "word,size\n" + "".join(f"{words[r % len(words)]},{r * 1.5}\n" for r in range(count))


def test_na_is_a_value_among_codes_of_its_shape(shell):
    assert '"NA" is a value' in shell.train("region_na.csv")
    given = pd.read_csv(CASES / "region_na.csv", dtype=str, keep_default_na=False)
    assert shell.table("impute", CASES / "region_na.csv").region.equals(given.region)
    only = shell.write("region,spend\nNA,NA\nNA,12\n")
    filled = shell.table("impute", only)
    assert list(filled.region) == ["NA", "NA"] and float(filled.spend[0]) > 0
    assert shell.features(only) != shell.features(shell.write("region,spend\n,\n,12\n", "b.csv"))

    shell.train("region_na.csv", "--missing", "NA")
    assert "NA" not in set(shell.table("impute", CASES / "region_na.csv").region)


@pytest.mark.parametrize(
    "words, is_value",
    [
        (["NA", "EU", "APAC"], True),
        (["Na", "Cl", "Mg", "K"], True),
        (["NA", "red", "blue"], False),
        (["NA", "MALE", "FEMALE"], False),
        (["NA", "AA", "AG", "GG"], False),
        (["null", "blue", "pink"], False),
    ],
)
def test_the_other_words_decide_and_an_option_overrules(shell, words, is_value):
    file = shell.write(table_of(words))
    assert f'"{words[0]}" is {"a value" if is_value else "missing"}' in shell.train(file)
    assert (words[0] in shell.categories("word")) == is_value
    assert (words[0] in set(shell.table("impute", file).word)) == is_value
    shell.train(file, "--not-missing", words[0])
    assert shell.categories("word") == set(words)


def test_a_later_na_among_codes_is_not_overwritten(shell):
    shell.train(shell.write(table_of(["EU", "AS"])))
    ended = shell.run("impute", shell.write("word,size\nNA,3\n"), "-o", "-")
    assert '"NA" was no category' in ended.stderr and ended.stdout == ""


def test_spellings_of_one_number_stay_apart(shell, client):
    shell.train("codes.csv")
    assert shell.categories("code") == {"10", "010", "0010", "V10"}
    for options in (CASES / "versions.csv",), ("--dataset", "kept"):
        shell.server.rbm("upload", CASES / "versions.csv", "--name", "kept")
        ended = shell.run("train", *options, "--epochs", 2, "--type", "version=categorical")
        assert {"1.1", "1.10", "1.20"} <= shell.categories("version"), ended.stderr
    first, second = shell.features(shell.write("version;spend\n1,1;3\n1,10;3\n")).splitlines()
    assert first != second
    shell.train("labels.csv", "--label-column", "release")
    assert list(client.get_model("m").labels) == ["1.1", "1.10", "1.2"]
    shell.train(shell.write(table_of(["NA", "EU", "AS"])), "--label-column", "word")
    assert list(client.get_model("m").labels) == ["AS", "EU", "NA"]


def test_texts_that_look_the_same_are_one(shell):
    shell.train("lookalike.csv")
    assert len(shell.categories("town")) == 2
    plain = shell.features(shell.write("town,spend\nN\u00eemes,3\nLe Mans,4\n"))
    odd = shell.write("town,spend\nNi\u0302mes\u200b,3\nLe\u202fMans,4\n")
    assert shell.features(odd) == plain


def test_money_and_percentages_are_numbers_and_come_back_as_such(shell):
    shell.train("money.csv")
    assert {each.type for each in shell.columns().values()} == {m.Column.TYPE_NUMERIC}
    drawn = shell.table("sample", "-n", 50)
    assert drawn.price.str.fullmatch(r"\$\d+\.\d\d").all()
    assert set(drawn.discount) <= {"0%", "5%", "10%", "15%", "20%"}
    signed = shell.features(shell.write('price,discount,weight\n"$1,037.77",10%,2\n($5),5 %,2\n'))
    assert shell.features(shell.write("price,discount,weight\n1037.77,.1,2\n-5,.05,2\n")) == signed
    euros = shell.run("features", shell.write("price,discount,weight\n5 €,5%,2\n"), "-o", "-")
    assert "not in the column's unit, $" in euros.stderr
    assert "both $ and €" in shell.refusal(shell.write(table_of(["$5", "€6", "$7"])))


@pytest.mark.parametrize("mark", [".", "-", "None"])
def test_a_placeholder_among_numbers_names_the_option(shell, mark):
    file = shell.write((CASES / "dot_missing.csv").read_text().replace(".,", f"{mark},"))
    assert "--missing" in shell.refusal(file)
    shell.train(file, "--missing", mark)
    assert shell.columns()["a"].type == m.Column.TYPE_NUMERIC


@pytest.mark.parametrize("label", ["Total", "Összesen", ""])
def test_a_totals_row_is_left_out_aloud(shell, label):
    text = (CASES / "total.csv").read_text()
    lines = len(text.splitlines())
    assert f"line {lines} holds the totals" in shell.train(
        shell.write(text.replace("Total", label))
    )
    assert shell.rows() == lines - 2


def test_totals_in_another_place_are_pointed_out(shell):
    header, *rows, total = (CASES / "total.csv").read_text().splitlines()
    assert "line 2 is taken as a row" in shell.train(shell.write("\n".join([header, total, *rows])))


def test_a_repeated_header_is_no_row(shell):
    assert "is the header again" in shell.train("repeat_header.csv")
    assert list(shell.columns()) == ["eye", "hair"] and shell.rows() == 16
    text = (CASES / "abc.csv").read_text()
    shell.train(shell.write(text + "\ufeff" + text))
    assert shell.rows() == 24
    assert "line 14 is a header" in shell.refusal(shell.write(text + "b,a,c\n1,2,3\n"))


@pytest.mark.parametrize(
    "trained, later",
    [
        ("numbered.csv", "numbered_moved.csv"),
        ("numbered_moved.csv", "numbered.csv"),
        ("numbered.csv", "abc.csv"),
        ("abc.csv", "numbered.csv"),
        ("savetxt_space.txt", "savetxt_cba.txt"),
        ("abc.csv", "savetxt_cba.txt"),
        ("abc.csv", "savetxt_space.txt"),
        ("comment_commas.csv", "abc.csv"),
        ("comment_mid.csv", "savetxt_cba.txt"),
    ],
)
def test_the_same_rows_give_the_same_features(shell, trained, later):
    shell.train(trained)
    assert shell.rows() == 12 and len(set(shell.features(trained).splitlines())) > 6
    assert shell.features(later) == shell.features(trained)


def test_rows_that_begin_with_a_hash_are_no_comments(shell):
    shell.train(shell.write(table_of(["#ff0000", "#00ff00", '"# 1"']) + "# the end\n"))
    assert shell.rows() == 24 and len(shell.categories("word")) == 3


def test_other_layouts_of_text(shell):
    shell.train("spaces_then_tab.data")
    assert [len(each.categories) > 0 for each in shell.client.get_model("m").columns.list] == [
        *[False] * 3,
        True,
    ]
    shell.train("bits_nosep.txt")
    bits = np.genfromtxt(CASES / "bits_nosep.txt", delimiter=1)
    np.save(shell.folder / "bits.npy", bits)
    assert shell.features("bits_nosep.txt") == shell.features(shell.folder / "bits.npy")
    shell.train("r_rownames.txt")
    assert list(shell.columns()) == ["height", "weight", "eye"] and shell.rows() == 12
    assert list(shell.table("impute", CASES / "r_rownames.txt").iloc[:2, 0]) == ["1", "2"]


def test_every_alignment_format_gives_the_same_sites(shell):
    shell.train("ins.a2m")
    assert len(shell.columns()) == 11
    expected = shell.features("ins.a2m")
    for file in "ins.a3m", "colab.a3m", "tiny.sto":
        shell.train(file)
        assert len(shell.columns()) == 11 and shell.rows() == 6
        assert shell.features(file) == shell.features("ins.a2m") != expected
    blocks = "# STOCKHOLM 1.0\na EACEA\nb DGAAF\n#=GC RF xxxxx\n\na CGEGA\nb FCFFG\n//\n"
    assert shell.features(shell.write(blocks)).split() == shell.features("tiny.sto").split()[:2]
    assert (
        shell.features(shell.write(">x\nEACEACkGEGA\n"))
        == shell.features("tiny.sto").split()[0] + "\n"
    )


def test_n_is_missing_in_dna_and_a_residue_in_proteins(shell):
    shell.train("dna_n.fasta")
    assert shell.categories("site1") == set("ACGT")
    assert not (shell.table("impute", CASES / "dna_n.fasta") == "N").any().any()
    shell.train(shell.write(">a\nNWANG\n>b\nLKTAN\n>c\nNWANE\n"))
    assert "N" in shell.categories("site1")
    assert shell.features(shell.write(">a\nNAANG\n")) != shell.features(shell.write(">a\nXAAXG\n"))


def _saved(save):
    return lambda path: save(pd.DataFrame({"a": [1.0, 2.0]}), path)


@pytest.mark.parametrize(
    "write, words",
    [
        ("bits.mtx", ["Matrix Market", "mmread"]),
        ("dense.mtx", ["Matrix Market", "mmread"]),
        ("sparse.arff", ["ARFF", "arff.load"]),
        ("tiny.arff", ["ARFF", "loadarff"]),
        ("counted.svm", ["line 1", "LIBSVM"]),
        (_saved(pd.DataFrame.to_parquet), ["Parquet", "read_parquet"]),
        (_saved(pd.DataFrame.to_feather), ["Feather", "read_feather"]),
        (_saved(pd.DataFrame.to_pickle), ["pickle", "read_pickle"]),
        (_saved(pd.DataFrame.to_json), ["nested", "orient='records'"]),
        (lambda path: path.write_text("[1, 0]\n[0, 1]\n"), ["one flat object"]),
        (lambda path: path.write_text('[{"a": 1},\n{"a": 2}'), ["cut short"]),
        (lambda path: np.savez(path.open("wb"), a=np.eye(2)), [".npz", "numpy.load"]),
        (
            lambda path: scipy.sparse.save_npz(path.open("wb"), scipy.sparse.eye(2).tocsr()),
            ["load_npz"],
        ),
        (lambda path: path.write_bytes(bz2.compress(b"a,b\n1,2\n")), ["bzip2", "bz2"]),
        (lambda path: path.write_bytes(lzma.compress(b"a,b\n1,2\n")), ["xz", "read_csv"]),
        (lambda path: path.write_bytes(b"\x28\xb5\x2f\xfd\0\0"), ["zstd"]),
        (lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n"), ["HDF5", "h5py"]),
        (lambda path: path.write_bytes(b"PK\3\4\0[Content_Types].xml"), [".xlsx", "read_excel"]),
    ],
)
def test_other_formats_are_refused_by_name(shell, write, words):
    file = write if isinstance(write, str) else shell.folder / "rows"
    if callable(write):
        write(file)
    message = shell.refusal(file)
    assert all(word in message for word in words), message


def test_json_records_may_leave_out_their_holes(shell):
    shell.train("region_na.csv")
    expected = shell.features(shell.write("region,spend\nNA,\n,3.5\nEU,\n"))
    records = [{"region": "NA"}, {"spend": 3.5, "region": None}, {"spend": np.nan, "region": "EU"}]
    for text in json.dumps(records, indent=2), "\r\n".join(map(json.dumps, records)):
        assert shell.features(shell.write(text)) == expected


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("first", [2**24 + 1, 10**15, 2**63 - 500])
def test_whole_numbers_keep_their_digits_or_the_output_is_refused(shell, first, order):
    ids = first + np.arange(200)
    file = shell.folder / "rows.npy"
    np.save(file, np.array(np.column_stack([ids, np.arange(200) % 2]), order=order))
    shell.train(file)
    kept = shell.output("features", file, "--keep", 1)
    assert [int(line.split(",")[0]) for line in kept.splitlines()] == ids.tolist()
    for command in ("features", "--keep", 1), ("impute",):
        ended = shell.run(command[0], file, *command[1:], "-o", shell.folder / "out.npy")
        assert "write a .csv" in ended.stderr and not (shell.folder / "out.npy").exists()


def test_the_base_of_libsvm_indices_is_not_guessed_in_silence(shell):
    rows = (np.random.default_rng(0).random((40, 6)) < 0.5) * np.array([0, 1, 1, 1, 1, 1])
    dense, sparse = shell.folder / "rows.npy", shell.folder / "rows.svm"
    np.save(dense, rows)
    dump_svmlight_file(rows, np.zeros(40), str(sparse))
    assert "taken to count from 1" in shell.train(sparse)
    shell.features(sparse)

    shell.train(dense)

    def same(*options):
        read = [
            np.loadtxt(io.StringIO(shell.features(*each)), delimiter=",")
            for each in ((sparse, *options), (dense,))
        ]
        return np.allclose(*read, atol=1e-5)

    assert "--zero-based or --one-based" in shell.run("features", sparse, "-o", "-").stderr
    assert same("--zero-based") and not same("--one-based")
    for told in {"comment": "digits"}, {"zero_based": False}:
        dump_svmlight_file(rows, np.zeros(40), str(sparse), **told)
        assert same()


def test_the_last_letter_of_a_file_is_converted(shell):
    file = shell.folder / "rows.csv"
    file.write_bytes(b"size,town\n" + b"1,Hue\n2,Hanoi\n" * 5 + b"2,Hanoi")
    shell.train(file, "--encoding", "windows-1258")
    assert shell.categories("town") == {"Hue", "Hanoi"}


@pytest.mark.parametrize("file", ["abc.csv", "ins.a3m", "ratings_sparse.svm"])
def test_a_dash_is_the_standard_input(shell, file):
    text = (CASES / file).read_text()
    assert shell.run("train", "-", "--epochs", 2, "--hidden", 4, input=text).returncode == 0
    piped = shell.run("features", "-", "-o", "-", input=text)
    assert piped.stdout == shell.features(file) and "wrote" in piped.stderr
