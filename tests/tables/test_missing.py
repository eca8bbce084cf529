"""One table with gaps gives one fit, through every container and every file format."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from astropy.io import fits, votable
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from numpy.testing import assert_array_equal

import gls
from gls.inputs.columns import as_numbers
from gls.inputs.labels import encode

ROWS = np.arange(24)
# Quarters, which every format holds exactly. Each column has its own gap.
WHOLE = {
    "x": ROWS + 1,
    "y": 2.0 * ROWS + np.random.default_rng(0).integers(0, 12, 24) / 4,
    "g": np.array(["JET", "AUG"])[ROWS % 2],
}
GAPS = {"x": ROWS == 3, "y": ROWS == 8, "g": ROWS == 13}
LISTS = {name: np.where(GAPS[name], None, WHOLE[name].astype(object)).tolist() for name in WHOLE}
MASKED = {name: np.ma.array(WHOLE[name], mask=GAPS[name]) for name in WHOLE}
ARROW = pa.table(LISTS)
NULLABLE = pd.DataFrame(LISTS).convert_dtypes()


def fit(data, missing="drop"):
    return gls.fit("x", "y", data=data, y_err=1, groups="g", method="gls", missing=missing)


def assert_the_fit(data):
    complete = ~np.any(list(GAPS.values()), axis=0)
    expected, found = fit({name: own[complete] for name, own in WHOLE.items()}), fit(data)
    assert_array_equal(found.used, complete)
    assert (found.params, found.sigma_obs) == (expected.params, expected.sigma_obs)
    with pytest.raises(gls.InputError, match=r"missing .* row 3 "):
        fit(data, "raise")


def each(change):
    return {name: change(ARROW[name].chunk(0)) for name in WHOLE}


CONTAINERS = {
    "lists": lambda: LISTS,
    "masked arrays": lambda: MASKED,
    "numpy strings": lambda: (
        LISTS | {"g": np.array(LISTS["g"], np.dtypes.StringDType(na_object=None))}
    ),
    "masked records": lambda: Table(MASKED).as_array(),
    "astropy": lambda: Table(MASKED),
    "astropy's Masked": lambda: QTable({k: Masked(WHOLE[k], GAPS[k]) for k in WHOLE}),
    "pandas": lambda: pd.DataFrame(LISTS),
    "pandas objects": lambda: NULLABLE.astype(object),
    "pandas nullable": lambda: NULLABLE,
    "pandas arrays": lambda: {name: own.array for name, own in NULLABLE.items()},
    "pandas categories": lambda: NULLABLE.astype("category"),
    "pandas sparse": lambda: pd.DataFrame(LISTS).astype({"x": "Sparse[float]"}),
    "pandas on arrow": lambda: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas on dictionaries": lambda: pa.table(each(pa.Array.dictionary_encode)).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": lambda: pl.DataFrame(LISTS),
    "polars categories": lambda: pl.DataFrame(LISTS).cast({"g": pl.Categorical}),
    "polars enums": lambda: pl.DataFrame(LISTS).cast({"g": pl.Enum(["JET", "AUG"])}),
    "polars decimals": lambda: pl.DataFrame(LISTS).cast({"y": pl.Decimal(9, 2)}),
    "polars' arrow": lambda: (
        pl.DataFrame(LISTS)
        .cast({"g": pl.Categorical})
        .to_arrow(compat_level=pl.CompatLevel.newest())
    ),
    "arrow": lambda: ARROW,
    "arrow batch": lambda: ARROW.to_batches()[0],
    "arrow chunks": lambda: pa.concat_tables([ARROW[:5], ARROW[5:]]),
    "arrow dictionaries": lambda: pa.table(each(pa.Array.dictionary_encode)),
    "arrow nulls in dictionaries": lambda: each(lambda own: own.dictionary_encode("encode")),
    "arrow runs": lambda: pa.table(each(pc.run_end_encode)),
    **{
        f"arrow {kind}": lambda kind=kind: ARROW.set_column(2, "g", ARROW["g"].cast(kind))
        for kind in (pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view())
    },
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(container):
    assert_the_fit(CONTAINERS[container]())


def text(row, head, x="", y="", g=""):
    """Return a writer of rows in a format, with a spelling for each column's gap."""
    gaps = {"x": x, "y": y, "g": g}
    cells = [np.where(GAPS[name], gaps[name], WHOLE[name].astype(str)) for name in WHOLE]
    rows = "".join(row.format(*own) + "\n" for own in zip(*cells, strict=True))
    return lambda path: path.write_text(head + rows)


def cds(null, x="", y=""):
    rule = "-" * 80 + "\n"
    head = (
        f"Byte-by-byte Description of file: table\n{rule} Bytes Format Units Label Explanations\n"
        f"{rule}  1-  3 I3 --- x {null} Count\n  5- 10 F6.2 --- y {null} Size\n"
        f" 12- 14 A3 --- g Device\n{rule}"
    )
    return text("{:>3} {:>6} {}", head, x, y)


def astropy(form, **options):
    return lambda path: Table(MASKED).write(path, format=form, **options)


def binary_votable(path):
    table = Table(MASKED | {"g": MASKED["g"].filled("")})  # Astropy reads no mask for text here.
    votable.from_table(table).to_xml(str(path), tabledata_format="binary2")


def scaled_fits(path):
    x, y = (np.where(GAPS[k], -32768, own) for k, own in (("x", ROWS + 1), ("y", 4 * WHOLE["y"])))
    columns = [
        fits.Column("x", "I", null=-32768, array=np.where(GAPS["x"], x, x - 32768)),
        fits.Column("y", "I", null=-32768, array=np.where(GAPS["y"], y, y - 40)),
        fits.Column("g", "3A", array=MASKED["g"].filled("")),
    ]
    fits.BinTableHDU.from_columns(columns).writeto(path)
    for key, value in {"TZERO1": 32768, "TSCAL2": 0.25, "TZERO2": 10.0}.items():
        fits.setval(path, key, value=value, ext=1)


def text_fits(null):
    def write(path):
        cards = {"XTENSION": "TABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 15, "NAXIS2": 24}
        cards |= {"PCOUNT": 0, "GCOUNT": 1, "TFIELDS": 3}
        for n, own in enumerate([("x", "I4", 1), ("y", "F8.2", 5), ("g", "A3", 13)], start=1):
            keys = (f"{key}{n}" for key in ("TTYPE", "TFORM", "TBCOL", "TNULL"))
            cards |= zip(keys, (*own, null), strict=True)
        text("{:>4}{:>8}{:3}", "", null, null, null)(path)
        heads = fits.PrimaryHDU().header.tostring() + fits.Header(cards.items()).tostring()
        path.write_text(heads + path.read_text().replace("\n", "").ljust(2880))

    return write


def unsigned_fits(path):
    Table(MASKED | {"x": MaskedColumn(MASKED["x"], dtype="u2")}).write(path, format="fits")


VIZIER = "#\n#RESOURCE=yCat\n#Table\tt:\n#Name: t\nx\ty\tg\n \t \t \n---\t-----\t---\n"
IPAC = "|  x|     y|   g|\n|int|double|char|\n|   |      |    |\n|-99|   -99|null|\n"
VOTABLE = (
    '<VOTABLE version="1.3"><RESOURCE><TABLE><FIELD name="x" datatype="short"><VALUES null="-99"/>'
    '</FIELD><FIELD name="y" datatype="float"><VALUES null="-99.9"/></FIELD>'
    '<FIELD name="g" datatype="char" arraysize="*"/><DATA><TABLEDATA>'
)


def votable_with_nulls(path):
    text("<TR><TD>{}</TD><TD>{}</TD><TD>{}</TD></TR>", VOTABLE, "-99", "-99.90")(path)
    path.write_text(path.read_text() + "</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>")


FORMATS = {
    "csv": text("{},{},{}", "x,y,g\n", y="NA"),
    "padded semicolons": text("{} ; {} ; {}", "x;y;g\n", "#N/A", "null"),
    "spaces": text("{:>5} {:>6} {}", "# x y g\n", "--", "-nan", '""'),
    "xlsx": lambda path: NULLABLE.to_excel(path, index=False, engine="openpyxl"),
    "parquet": NULLABLE.to_parquet,
    "parquet dictionaries": NULLABLE.astype("category").to_parquet,
    "parquet from astropy": astropy("parquet"),
    "fits": astropy("fits"),
    "fits with masks": astropy("fits", serialize_method="data_mask"),
    "fits, scaled": scaled_fits,
    "fits, unsigned from astropy": unsigned_fits,
    "fits text, -99": text_fits("-99"),
    "fits text, blank": text_fits(""),
    "fits text, stars": text_fits("***"),
    "ecsv": astropy("ascii.ecsv"),
    "ecsv with masks": astropy("ascii.ecsv", serialize_method="data_mask"),
    "cds, blank": cds("?"),
    "cds, by value": cds("?=-99", "-99", "-99.00"),
    "cds, after a note and limits": cds("*[0/99]?=-99.0+", "-99", "-99.00"),
    "cds, dashes": cds("?=-", "-", "-----"),
    "ipac": astropy("ascii.ipac"),
    "ipac, by value": text(" {:>3} {:>6} {:>4} ", IPAC, "-99", "-99.00", "null"),
    "votable": astropy("votable"),
    "votable, binary": binary_votable,
    "votable with nulls": votable_with_nulls,
    "vizier": text("{:>3}\t{:>5}\t{:3}", VIZIER),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("form", FORMATS)
def test_formats(tmp_path, form):
    path = tmp_path / ("table.xlsx" if form == "xlsx" else "table")
    FORMATS[form](path)
    assert_the_fit(gls.read_table(path))
    assert_the_fit(gls.read_table(path, ["x", "y"], ["g"]))


def test_a_fits_truth_value_may_be_undefined(tmp_path):
    Table({"flag": [True, False, True]}).write(path := tmp_path / "a.fits")
    path.write_bytes(path.read_bytes().replace(b"TFT\0", b"TF\0\0"))
    assert_array_equal(gls.read_table(path)["flag"], [1, 0, np.nan])


def test_an_arrow_table_as_one_array():
    table = pa.table(each(pa.Array.dictionary_encode)).select(["x", "y"])
    assert_array_equal(np.isnan(as_numbers(table, "x")).T, [GAPS["x"], GAPS["y"]])


LONG = [2**62 + 1, None, 2**62 + 2, 2**62 + 1]


@pytest.mark.parametrize(
    "labels",
    [
        pd.array(LONG, "Int64"),
        pd.Series(LONG, dtype="Int64"),
        pd.Index(LONG, dtype="Int64"),
        pd.Series(LONG, dtype="Int64").astype("category"),
        pd.array(LONG, "int64[pyarrow]"),
        pa.array(LONG),
        pa.chunked_array([pa.array(LONG).dictionary_encode()]),
        pl.Series(LONG),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_long_labels_stay_apart_beside_a_gap(labels):
    codes, names, _ = encode(labels, "groups")
    assert (codes.tolist(), names.tolist()) == ([0, -1, 1, 0], [LONG[0], LONG[2]])
