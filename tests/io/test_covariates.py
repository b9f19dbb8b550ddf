import numpy as np
import openpyxl
import pytest

from modelgraph.errors import InputError
from modelgraph.io.covariates import read_covariates

CASES = ["002", "001", "009"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("case,Größe (m),site\n001,1.8,Köln\n002,,Köln\n", "utf-8"),
        ("Study 4;;\r\n\r\nsite;ID;größe [m]\r\nKöln;1;1,8\r\nköln;2;NA\r\n;;\r\n", "cp1252"),
        ("Name\tGröße m\tSite\n001.png\t1.8 m\t Köln \n002.png\t?\tKo\u0308ln\n", "utf-16"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    table = read_covariates(tmp_path / "a.csv")
    np.testing.assert_array_equal(table.values("Größe (m)", CASES), [np.nan, 1.8, np.nan])
    assert table.values("site", CASES).tolist() == ["Köln", "Köln", ""]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Study 4"], [], [None, "case", "age"], [None, 1, 40], [None, 2, 51.5]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(read_covariates(tmp_path / "a.xlsx").values("age", CASES), [51.5, 40, np.nan])


def test_a_case_takes_its_own_row_before_its_subjects(tmp_path):
    (tmp_path / "a.csv").write_text("subject,genotype,drug\np1,Aa,none\np1_left,aa,NA\n")
    table = read_covariates(tmp_path / "a.csv", "^[^_]+")
    assert table.values("genotype", ["p1_right", "p1_left", "p2_left"]).tolist() == ["Aa", "aa", ""]
    assert table.values("drug", ["p1_right", "p1_left"]).tolist() == ["none", ""]
    assert table.row("p2_left") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,age\n001,40\n001,41\n", ':3: "001" is also on line 2'),
        ("case,age\n001,40\n002,4O\n003,50\n", ':3: "4O" is not a number'),
        ("case,ages\n001,40\n", 'no column "age". Did you mean "ages"'),
        ("", "need a header"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_covariates(tmp_path / "a.csv").values("age", CASES)
