import bz2
import gzip
import lzma
import os
import subprocess
import sys
import threading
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
VIZIER = """\
#
#   VizieR Astronomical Server

#RESOURCE=yCat_1
#Name: I/1
#Table\tI_1_shots:
#Name: I/1/shots
#Column\tTOK\t(A4)\tDevice\t[ucd=meta.id]
TOK\tIP\tTAU
 \tMA\ts
----\t-------\t-----
JET \t   2.50\t0.410
CMOD\t  -0.98\t0.052
JET \t1200.00\t0.300

"""
IPAC = """\
\\catalog = shots
| TOK  | IP      | TAU    |
| char | double  | double |
|      | MA      | s      |
| null | -999    | null   |
  JET        2.5    0.41
  CMOD     -0.98    0.052
  JET       1200    0.3
"""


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
    "aligned": "  TOK\t IP  TAU \n JET  2.5\t0.41\n\tCMOD -0.98 0.052  \n JET 1200   0.3  ",
    "markdown": "| TOK | IP | TAU |\n|:---|---:|---|\n"
    + "".join(f"| {row.replace(',', ' | ')} |\n" for row in CLEAN.split()[1:]),
    "excel's unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "latin-1 comment": ("# TAU is not in µs\n" + CLEAN).encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(SPACED.encode()),
    "xz": lzma.compress((CDS_HEAD + CDS_ROWS).encode()),
    "vizier": VIZIER,
    "vizier with semicolons": VIZIER.replace("\t", ";").replace("#Table;", "#Table\t"),
    "ipac": IPAC,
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


def test_two_columns_of_whole_numbers_are_not_one_with_decimal_commas(write):
    table = read_table(write("a,b\n1,2\n3,4\n"))
    assert {name: own.tolist() for name, own in table.items()} == {"a": [1, 3], "b": [2, 4]}
    assert read_table(write("x\n1,5\n2,5\n"))["x"].tolist() == [1.5, 2.5]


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
    "line 5 .*'Total'": CLEAN + "Total,1201.52,0.762\nCount,3,3\n",
    "line 305 .*'JET Total'": LONG + "JET Total,300,600\nAUG,1,2\n",
    "line 3 .*'subtotal:'": SPACED.replace("CMOD", "  subtotal:"),
    "line 4 .*'Grand Total'": SPACED.replace("JET   1200", '"Grand Total" 1200'),
    r"'1,250' in row 1 .* 1.25 or 1250": 'TOK,IP,TAU,REF\nJET,"1,250",2,"1,2"\n',
    r"'1,500' in row 1 .* decimal=": 'TOK,IP,TAU\nJET,"1,500","2,5"\n',
    r"'1.250' in row 3 .* 1.25 or 1250": "TOK;IP;TAU\nA;850;1\nA;920;2\nA;1.250;3\nA;2.400;4\n",
    r"'2.400' in row 301 \(line 302\)": "TOK\tIP\tTAU\n" + "A\t850\t1\n" * 300 + "A\t2.400\t4\n",
    r"'#SPILL!' in row 2": "IP,TAU,TOK\n1,1,JET\n#SPILL!,1,JET\n",
    r"'#VALUE!' in row 1": "IP,TAU,TOK\n#VALUE!,#VALUE!,JET\n1,1,JET\n",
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
        ("RAR.mrt", 2693, None, []),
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


@pytest.mark.parametrize(
    "content",
    [
        b"\x89HDF\r\n\x1a\n\0\0\xff",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0",
        b"\x93NUMPY\x01\0v\0",
        b"PK\x03\x04mimetype",
        b'[{"IP": 1, "TAU": 2}]',
        b"<!DOCTYPE html>\n<table>",
    ],
)
def test_other_formats_are_told_so(write, content):
    with pytest.raises(InputError, match="not one that gls reads") as caught:
        read(write(content))
    assert "encoding" not in str(caught.value).partition("table.txt")[2]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x;y;ref\n850;0.5;1,2\n1.250;1;3\n", [850, 1.25]),
        ("x;y\n850;0,5\n1,250;1\n", [850, 1.25]),
        ('x,y,ref\n850,1,"1,2"\n1.250,2,3\n', [850, 1.25]),
        ("x y\n850.000 1\n1.250 2\n", [850, 1.25]),
        ("x;y\n" + "1,250;1\n" * 300 + "0,5;1\n", [1.25] * 300 + [0.5]),
    ],
)
def test_the_columns_in_use_settle_the_decimal_mark(write, text, values):
    assert read_table(write(text), ["x", "y"])["x"].tolist() == values


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_and_labels_keep_their_letters(write, encoding):
    table = read_table(write("t (µs),site\n1.5,Jülich\n".encode(encoding)))
    assert as_lists(table) == {"t (µs)": [1.5], "site": ["Jülich"]}


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "  "])
@pytest.mark.parametrize("preamble", ["", "Updated on June 26, 2013.\n\nCol. 1: Device name\n"])
def test_a_table_without_a_header(write, delimiter, preamble):
    path = write(preamble + CLEAN.partition("\n")[2].replace(",", delimiter))
    assert list(as_lists(read_table(path)).values()) == list(FRAME.to_dict("list").values())
    assert read_table(path, ["col3"])["col3"].tolist() == FRAME["TAU"].tolist()
    assert_clean(path, names=["TOK", "IP", "TAU"])
    with pytest.raises(InputError, match="3 columns, but names= gives 2"):
        read(path, names=["IP", "TAU"])


def test_names_and_numbers_replace_a_header(write):
    path = write(CLEAN.replace("TOK,IP,TAU", "a,b,b"))
    assert_clean(path, names=["TOK", "IP", "TAU"])
    assert read_table(path, "col2")["col2"].tolist() == FRAME["IP"].tolist()
    assert read_table(path, [], "col1", header_line=0)["col1"].tolist() == FRAME["TOK"].tolist()


def test_an_accent_makes_one_label_however_it_is_composed(write):
    table = read_table(write("x,Ba\u0308r\n1,J\xfclich\n2,Ju\u0308lich\n"), "x", "B\xe4r")
    assert table["B\xe4r"].tolist() == ["J\xfclich"] * 2


def test_a_name_that_two_columns_share_is_refused_when_every_column_is_read(write):
    with pytest.raises(InputError, match=r"'err' could mean columns 2 .* and 4"):
        read_table(write("x,err,y,err\n1,2,3,4\n"))


def test_whole_numbers_in_the_first_rows_bind_no_later_one(write):
    rows = "id x y\n" + "1 0 0.5\n" * 300
    table = read_table(write(rows + f"{2**62 + 1} 0 1\n"))
    assert (table["id"][-1], table["x"][-1]) == (str(2**62 + 1), 0)
    table = read_table(write(rows + f"{2**62 + 1} 0.25 1\n"))
    assert (table["id"][-1], table["x"][-1]) == (str(2**62 + 1), 0.25)


def test_a_broken_first_row_is_no_title(write):
    with pytest.raises(InputError, match="line 1 has 2 fields"):
        read_table(write("1 2\n1 2 3\n4 5 6\n"))


def test_the_black_holes_of_mcconnell_and_ma(data_dir):
    table = read_table(data_dir / "mcconnell_ma_2013.txt")
    assert (len(table), len(table["col1"]), table["col1"][0]) == (20, 78, "MW")
    assert (table["col3"][0], table["col7"][0]) == (4.1e6, 103)


def test_identifiers_and_lists_stay_text_when_every_column_is_read(write, tmp_path):
    ids = ["4295806720000000001", "4295806720000000002"]
    table = read_table(write(f"id code n ref x\n{ids[0]} 007 1 1,2 0.5\n{ids[1]} 7 2 3 -nan\n"))
    assert_array_equal(table.pop("x"), [0.5, np.nan])
    assert as_lists(table) == {"id": ids, "code": ["007", "7"], "n": [1, 2], "ref": ["1,2", "3"]}
    pd.DataFrame({"id": map(int, ids), "v": [[1], [2]], "f": [True, False]}).to_parquet(
        tmp_path / "a"
    )
    with pytest.warns(UserWarning, match="'v' .* left out"):
        assert as_lists(read_table(tmp_path / "a")) == {"id": ids, "f": [1, 0]}


def test_a_workbooks_errors_are_named_and_its_numbers_are_never_in_doubt(tmp_path):
    pd.DataFrame({"x": [850, 1.125], "y": [1, 2]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_table(tmp_path / "a.xlsx")["x"].tolist() == [850, 1.125]
    pd.DataFrame({"x": [1, "#SPILL!"], "y": [1, 2]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match=r"'#SPILL!' in row 2 \(line 3\)"):
        read_table(tmp_path / "a.xlsx", ["x", "y"])


def test_an_mrt_name_with_a_space_beside_a_blank_flag(write):
    head = CDS_HEAD.replace("   1-  4 A4 ", "   1-  8 A8 ").replace(" 6- 12 F7.2", "10- 13 F4.1")
    head = head.replace("  14- 18 F5.3   s      TAU ", "      15 A1     ---    flag")
    table = read_table(write(head + "NGC 1234  2.5  \nNGC 99   13.5  \n"), labels="flag")
    assert as_lists(table) == {"TOK": ["NGC 1234", "NGC 99"], "IP": [2.5, 13.5], "flag": [None] * 2}


def test_one_of_several_vizier_tables(write):
    second = VIZIER[VIZIER.index("#Table") :].replace("shots", "more").replace("2.50", "oops")
    path = write(VIZIER + second)
    with pytest.raises(InputError, match=r"I/1/shots, I/1/more.*sheet="):
        read(path)
    assert_clean(path, sheet="I/1/shots")
    with pytest.raises(InputError, match=r"'oops' in row 1 \(line 22\)"):
        read(path, sheet="I/1/more")


def test_a_votable_is_never_followed_to_another_file(write):
    stream = f'<BINARY><STREAM href="{write(b"", "rows").as_uri()}"/></BINARY>'
    with pytest.raises(InputError, match="stored elsewhere"):
        read(write(f"<VOTABLE><RESOURCE><TABLE><DATA>{stream}</DATA></TABLE></RESOURCE></VOTABLE>"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("form", ["clean", "gzip"])
def test_a_pipe(tmp_path, form):
    os.mkfifo(path := tmp_path / "pipe")
    content = SAME[form] if form == "gzip" else CLEAN.encode()
    threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
    assert_clean(path)


def test_a_nul_byte_in_text_is_named(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"x,y\n1,2\n2,\x003\n")
    with pytest.raises(InputError, match="line 3 holds a NUL byte"):
        read_table(tmp_path / "a.csv")
