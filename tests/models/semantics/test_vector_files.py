import numpy as np
import pytest

from models.errors import InvalidInput
from models.semantics.vector_files import read_vectors

EXPECTED = {"red fox": [1.0, -2.5], "snail": [0.0, 4.0]}


def as_lists(path):
    return {name: vector.tolist() for name, vector in read_vectors(path).items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "red fox,1,-2.5\nsnail,0,4"),
        ("a.csv", '\ufeffname,legs,size\r\n"red fox",1,-2.5\r\n,,\r\nsnail, 0, 4,\r\n'),
        ("a.csv", ",0,1\nred fox,1,-2.5\nsnail,0,4\n"),
        ("a.csv", "red fox;1;-2.5\nsnail;0;4\n"),
        ("a.csv", "name;legs;size\r\nred fox;1,0;-2,5\r\nsnail;0;4\r\n"),
        ("a.csv", 'red fox,"1,0","-2,5"\nsnail,0,4\n'),
        ("a.tsv", "red fox\t1,000\t-2,500\nsnail\t0,000\t4,000\n"),
        ("a.tsv", "red fox\t1\t-2.5\nsnail\t0\t4\n"),
        ("a.txt", "red fox  1 -2.5\n\nsnail 0 4e0 \n"),
        ("a.json", '\ufeff{"red fox": [1, -2.5], "snail": [0, 4]}'),
    ],
)
def test_each_text_form_gives_the_same_class_vectors(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert as_lists(tmp_path / name) == EXPECTED


def test_names_may_hold_a_delimiter_or_decomposed_accents(tmp_path):
    (tmp_path / "a.csv").write_bytes('cre\u0300me,1,0\n"bee; wild",0,1\n'.encode())
    assert as_lists(tmp_path / "a.csv") == {"crème": [1, 0], "bee; wild": [0, 1]}


def test_class_vectors_come_from_an_npz(tmp_path):
    np.savez(tmp_path / "a.npz", names=list(EXPECTED), vectors=list(EXPECTED.values()))
    assert as_lists(tmp_path / "a.npz") == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "fox,1,2\nsnail,1\n", "line 2 has 1 numbers, but the first row has 2"),
        ("a.csv", "fox;1;2\nsnail;one;2\n", "line 2 has a value that is not a number"),
        ("a.csv", "fox;1,500;2,000\nsnail;1;2\n", "'1,500' on line 1 may mark decimals or thousands"),
        ("a.csv", "fox;1.234,5\nsnail;1\n", "'1.234,5' on line 1"),
        ("a.csv", "fox,1,2\nfox,2,1\n", "line 2 has an empty or repeated name"),
        ("a.csv", "fox,1,nan\n", "line 1 needs a list of finite numbers"),
        ("a.csv", "fox,0,0\n", "not all zero"),
        ("a.csv", "", "no vectors"),
        ("a.json", '{"fox": [1], "fox": [2]}', "repeated name"),
        ("a.json", "[1, 2]", "not a JSON object"),
        ("a.npz", "fox,1,2", "as an .npz"),
    ],
)
def test_a_malformed_vectors_file_names_the_fault(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidInput, match=message):
        read_vectors(tmp_path / name)
