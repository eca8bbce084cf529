import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_array_equal

from gls import InputError, read_table
from gls.tables import grid

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLEAN = "TOK,IP,TAU\nJET,2.5,0.41\nCMOD,-0.98,0.052\nJET,1200,0.3\n"
FRAME = pd.DataFrame({"TOK": ["JET", "CMOD", "JET"], "IP": [2.5, -0.98, 1200]})
FRAME["TAU"] = [0.41, 0.052, 0.3]
SPACED = CLEAN.replace(",", "   ")
CDS_HEAD = """\
Byte-by-byte Description of file: table.dat
--------------------------------------------------------------------------------
   Bytes Format Units  Label Explanations
--------------------------------------------------------------------------------
   1-  4 A4     ---    TOK   Device
   6- 12 F7.2   MA     IP    Current
  14- 18 F5.3   s      TAU   Confinement time
--------------------------------------------------------------------------------
"""
CDS_ROWS = "JET     2.50 0.410\nCMOD   -0.98 0.052\nJET  1200.00 0.300\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def read(path, **options):
    return read_table(path, ["IP", "TAU"], ["TOK"], **options)


def as_lists(table):
    return {name: column.tolist() for name, column in table.items()}


def assert_clean(path, **options):
    table = read(path, **options)
    assert as_lists(table) == FRAME.to_dict("list")
    assert table["IP"].dtype == np.float64


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": SPACED.replace(".", ","),
    "quoted decimal commas": 'TOK,IP,TAU\nJET,"2,5","0,41"\nCMOD,"-0,98","0,052"\nJET,1200,"0,3"',
    "spaces": SPACED,
    "comment header": "# Three shots today\n# " + SPACED.replace("\n", "\n# - MA s\n", 1) + "# End",
    "comment header with commas": "#" + CLEAN,
    "long preamble": "# A note, of 3 words\n" * 500 + CLEAN,
    "trailing comment": SPACED.replace("0.41", "0.41 # checked"),
    "ruled": SPACED.replace("\n", "\n--- --- ---\n", 1),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "bare delimiters": CLEAN + ",,\n",
    "comments": CLEAN.replace("\nCMOD", "\n# it's 5\" wide\nCMOD"),
    "title": "Confinement, 2024\n\n" + CLEAN,
    "padded title": "Confinement,,\nYear,2024,\n" + CLEAN,
    "title over spaces": "Our three shots\n" + SPACED,
    "two header rows": "Device,Plasma,Plasma\n" + CLEAN,
    "padding": CLEAN.replace(",", " , ").replace("CMOD", " CMOD"),
    "padded quotes": 'IP, TAU, TOK\n2.5, 0.41, "JET"\n-0.98, 0.052, " CMOD"\n1200, 0.3, JET\n',
    "letter case": CLEAN.replace("TOK,IP,TAU", "tok,Ip,tau"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows": CLEAN.replace("\n", ",\n").replace("TAU,", "TAU"),
    "two-line note": CLEAN.replace("\n", ",\n").replace("0.41,", '0.41,"a\nb"'),
    "numbers as names": CLEAN.replace("\n", ",2024\n"),
    "fortran and typeset": CLEAN.replace("1200", "1.2D+03").replace("-", "−"),
    "mrt": CDS_HEAD + CDS_ROWS,
}


IRREGULAR = {
    "comments",  # one holds a lone quotation mark
    "padded quotes",
    "trailing comment",
    "trailing delimiter in rows",
    "two-line note",
}


@pytest.mark.parametrize("form", SAME)
def test_text_forms_give_the_clean_result(write, form):
    assert_clean(write(SAME[form]))


@pytest.mark.parametrize("form", SAME)
def test_every_column_is_read_by_default(write, form):
    # A title of three words is told from the header only by a known name.
    known = ["TOK"] if form in ("comment header", "title over spaces") else []
    table = {k.upper(): v for k, v in read_table(write(SAME[form]), labels=known).items()}
    table.pop("2024", None)
    assert as_lists(table) == FRAME.to_dict("list")


@pytest.mark.parametrize("form", SAME)
def test_row_by_row_gives_the_same(write, monkeypatch, form):
    monkeypatch.setattr("gls.tables.text.read_in_bulk", lambda *_: None)
    assert_clean(write(SAME[form]))


@pytest.mark.parametrize("form", sorted(set(SAME) - IRREGULAR))
def test_clean_files_are_not_read_row_by_row(write, monkeypatch, form):
    monkeypatch.delattr(grid, "collect")
    assert_clean(write(SAME[form]))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "fits", "ecsv", "mrt"])
def test_other_formats_are_known_by_content(tmp_path, suffix):
    path, padded = tmp_path / f"table.{suffix}", FRAME.replace("CMOD", " CMOD")
    if suffix == "parquet":
        padded.astype({"TOK": "category"}).to_parquet(path)
    elif suffix == "xlsx":
        padded.to_excel(path, index=False, startrow=2, startcol=1)
    else:
        Table.from_pandas(padded).write(path, format="ascii.mrt" if suffix == "mrt" else None)
    path = path.rename(tmp_path / "download")
    assert_clean(path)
    assert as_lists(read_table(path)) == FRAME.to_dict("list")


def test_a_catalogue_with_its_readme(write):
    write(CDS_HEAD, "ReadMe")
    assert_clean(write(CDS_ROWS, "table.dat"))
    assert_clean(write(CLEAN, "other.csv"))


def test_several_sheets_need_a_choice_but_notes_do_not(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["None yet"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False)
    assert_clean(path)
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[::-1].to_excel(book, sheet_name="Old", index=False)
    with pytest.raises(InputError, match=r"New, Old.*sheet="):
        read(path)
    assert_clean(path, sheet="New")


def test_fits_nulls_vectors_and_extensions(tmp_path):
    table = Table({"n": MaskedColumn([1, 2], mask=[0, 1]), "v": np.ones((2, 3))})
    table["f"] = np.array([0.5, -999.9], dtype=np.float32)
    units = [fits.PrimaryHDU(), fits.table_to_hdu(table), fits.table_to_hdu(table[:1])]
    fits.HDUList(units).writeto(path := tmp_path / "table.fits")
    options = {"missing_marks": ["-999.9"], "sheet": 1}
    found = read_table(path, ["n", "f"], **options)
    assert_array_equal([found["n"], found["f"]], [[1, np.nan], [0.5, np.nan]])
    with pytest.raises(InputError, match="one number"):
        read_table(path, ["v"], **options)
    with pytest.raises(InputError, match="sheet="):
        read_table(path, ["n"])


@pytest.mark.parametrize("ending", ["", '# A lone " takes the file row by row.\n'])
def test_missing_values(write, ending):
    rows = "IP,TOK,TAU\n#N/A,?,1\n-999.0,NA,2\n,,3\n?,007,4\nn/a,7,5\n1.5,7,6\n"
    table = read(write(rows + ending), missing_marks=[-999, "?"])
    assert_array_equal(table["IP"], [np.nan] * 5 + [1.5])
    assert table["TOK"].tolist() == [None, "NA", None, "007", "7", "7"]


def test_parquet_nulls_and_numbers_as_labels(tmp_path):
    frame = pd.DataFrame({"n": pd.array([1, None]), "shot": [52014, 7], "dev": ["JET", None]})
    frame.to_parquet(tmp_path / "table")
    table = read_table(tmp_path / "table", ["n"], ["shot", "dev"])
    assert_array_equal(table["n"], [1, np.nan])
    assert (table["shot"].tolist(), table["dev"].tolist()) == (["52014", "7"], ["JET", None])


def test_labels_stay_with_their_rows_across_the_blocks_of_a_large_file(write, monkeypatch):
    monkeypatch.delattr(grid, "collect")
    rows = range(200_000)
    labels = [f"device {-i // 999}" for i in rows]
    table = read_table(write("x,g\n" + "".join(f'{i},"{labels[i]}"\n' for i in rows)), ["x"], ["g"])
    assert (table["x"].tolist(), table["g"].tolist()) == (list(rows), labels)


def test_a_clean_file_is_read_without_importing_pandas(write):
    code = (
        "import sys; from gls.tables import read_table; assert 'pyarrow' not in sys.modules;"
        "read_table(sys.argv[1], ['IP'], ['TOK']); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, write(CLEAN)], check=True)


@pytest.mark.parametrize("delimiter", [",", " "])
def test_no_digit_is_lost(write, delimiter):
    values = np.random.default_rng(0).lognormal(0, 50, 1000)
    text = f"i{delimiter}x\n" + "".join(f"0{delimiter}{x!r}\n" for x in values.tolist())
    assert_array_equal(read_table(write(text), ["x"])["x"], values)


def test_a_single_column(write):
    assert read_table(write("x\n1,5\n2,5\n"), ["x"])["x"].tolist() == [1.5, 2.5]


def test_lines_left_out_are_announced(write):
    with pytest.warns(UserWarning, match="Line 2 .* units"):
        assert_clean(write(CLEAN.replace("\n", "\n,MA,s\n", 1)))
    path = write(CLEAN.replace("\nCMOD", "\n#52014,1,2\nCMOD"))
    with pytest.warns(UserWarning, match="line 3"):
        assert_clean(path)
    assert read(path, comment="")["TOK"][1] == "#52014"


def test_options_settle_ambiguous_files(write):
    path = write("TOK;IP;TAU\nJET;1,250;2\n")
    with pytest.raises(InputError, match=r"'1,250' in row 1 \(line 2\).*decimal="):
        read(path)
    assert read(path, decimal=",")["IP"][0] == 1.25
    path = write("# TAU IP TOK\n# " + SPACED)
    with pytest.raises(InputError, match=r"lines 1 and 2 .*header_line="):
        read(path)
    assert_clean(path, header_line=2)
    assert_clean(write(CLEAN.encode("utf-16-be")), encoding="utf-16-be")
    assert_clean(write(CLEAN.replace(",", ":")), delimiter=":")


LONG = CLEAN + "JET,1,2\n" * 300
REFUSED = {
    r"'IP' .* 'ca. 2' in row 2 \(line 3\).*missing_marks=": CLEAN.replace("-0.98", "ca. 2"),
    r"'TAU' .* 'oops' in row 304 \(line 305\)": LONG + "JET,1,oops\n",
    r"'#DIV/0!' in row 1": "IP,TAU,TOK\n#DIV/0!,1,JET\n2,1,JET\n",
    r"'1.200' .*thousands": SAME["decimal commas"].replace("1200", "1.200"),
    r"'1,200.5' .*thousands": CLEAN.replace("1200", '"1,200.5"'),
    "line 305 has 2 fields": LONG + "JET,1",
    "line 3 has 4 fields": CLEAN.replace("-0.98", "-0,98"),
    "line 2 has 2 fields": SPACED.replace("2.5", ""),
    "line 302 .* quotation": "IP,TAU,TOK\n" + "1,2,JET\n" * 300 + '1,2,"JET\n3,4,JET\n',
    "line 5 .* looks like a total": CLEAN + "Total,1201.52,0.762\n",
    "no header": CLEAN.partition("\n")[2],
    "Did you mean 'TAUTH'": CLEAN.replace("TAU", "TAUTH"),
    "could mean columns 2 .* and 4": CLEAN.replace("\n", ",1\n").replace("TAU,1", "TAU,IP"),
    "has no rows": "",
    "names but no rows": "TOK,IP,TAU\n",
    "byte range of column 'IP'": CDS_HEAD.replace(" 6- 12", " 7- 12") + CDS_ROWS,
    "cannot be read": b"PAR1 cut short",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(write, message):
    with pytest.raises(InputError, match=rf"table\.txt: .*{message}"):
        read(write(REFUSED[message]))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")


def test_letter_case_tells_columns_apart_when_it_must(write):
    table = read_table(write("R,r\n6.2,2\n"), ["r", "R"])
    assert (table["R"][0], table["r"][0]) == (6.2, 2)


@pytest.mark.skipif("GLS_DATA" not in os.environ, reason="GLS_DATA is not set")
@pytest.mark.parametrize(
    ("name", "rows", "delimiter", "labels"),
    [
        ("DB5.csv", 6250, ",", ["id", "PHASE", "TOK"]),
        ("gasrichdatatable.txt", 47, None, ["Galaxy", "Ref."]),
        ("Hogg.txt", 20, None, []),
        ("BTFR_Lelli2019.mrt", 153, None, ["Name"]),
        ("hbk.csv", 75, ",", []),
        ("pearson_york.csv", 10, ",", []),
        ("starsCYG.csv", 47, ",", []),
    ],
)
def test_public_tables_match_their_raw_text(name, rows, delimiter, labels):
    path = Path(os.environ["GLS_DATA"], name)
    lines = [line for line in path.read_text().splitlines() if line.strip() and line[0] != "#"]
    raw = zip(*(line.split(delimiter) for line in lines[-rows:]), strict=True)
    names = list(read_table(path))
    table = read_table(path, [name for name in names if name not in labels], labels)
    for name, cells in zip(names, raw, strict=True):
        expected = [c.strip() if name in labels else float(c or "nan") for c in cells]
        assert_array_equal(np.asarray(table[name]), expected)
