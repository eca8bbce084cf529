"""Labels of groups, clusters and subsets, as integer codes in sorted order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import polars

from gls._kernels import rows
from gls.arrays import Indices, Mask
from gls.exceptions import InputError
from gls.inputs.columns import is_missing, mask_of, plain_arrow


class Labels(NamedTuple):
    """Each row's code, or -1 where its label is missing, and the label of each code."""

    codes: Indices
    names: NDArray[Any]
    complete: bool = True

    def take(self, keep: Mask) -> tuple[Labels, Indices]:
        """Return the kept rows' labels, and the old code of each label that remains."""
        remaining = encode(self.codes[keep], "labels")
        return Labels(remaining.codes, self.names[remaining.names]), remaining.names


def encode(value: Any, what: str) -> Labels:
    """Return the codes of a column of labels."""
    try:
        codes, names = _code_by_appearance(value, what)
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"{what} must hold numbers or text: {error}.") from None
    names = _plain(names)
    if (mask := mask_of(value)) is not None:  # what lies under a mask is no label
        codes[mask.ravel()] = len(names)
        occurring, codes = np.unique(codes, return_inverse=True)
        names = np.append(names.astype(object), np.array([None]))[occurring]
    if names.dtype == object:
        missing = np.array([is_missing(name) for name in names], bool)
    else:
        missing = names != names
    present = np.flatnonzero(~missing)
    try:
        names, ranks = np.unique(names[present], return_inverse=True)
    except TypeError:
        kinds = " and ".join(sorted({type(name).__name__ for name in names[present]}))
        raise InputError(f"{what} mixes labels of type {kinds}; make them all text.") from None
    order = np.full(len(missing), -1, np.intp)
    order[present] = ranks
    rows.recode(codes, order)
    return Labels(codes, names, len(present) == len(missing))


def nest(outer: Labels | None, inner: Labels) -> tuple[Labels, Indices, Indices]:
    """Return codes for the pairs that occur, and each pair's outer and inner code."""
    if outer is None:
        count = len(inner.names)
        return inner, np.zeros(count, np.intp), np.arange(count)
    pairs = encode(outer.codes * len(inner.names) + inner.codes, "labels")
    outer_codes, inner_codes = np.divmod(pairs.names, len(inner.names))
    return pairs, outer_codes, inner_codes


def _code_by_appearance(value: Any, what: str) -> tuple[Indices, NDArray[Any]]:
    # Text held by Arrow is coded by its own library; making Python strings of it is slow.
    if (column := plain_arrow(value)) is not None:
        whole = column.combine_chunks() if hasattr(column, "chunks") else column
        coded = whole.dictionary_encode(null_encoding="encode")
        return np.array(coded.indices, np.intp), np.fromiter(coded.dictionary.to_pylist(), object)
    if hasattr(type(value), "factorize") and not isinstance(value.dtype, np.dtype):  # pandas' own
        codes, names = getattr(value, "array", value).factorize(use_na_sentinel=False)
        codes = codes.astype(np.intp, copy=False)
        if names.dtype.kind in "iuf" and not names.isna().any():  # objects sort slowly
            return codes, np.asarray(names)
        # Beside a gap, whole numbers would become floats, and long ones would merge.
        labels, present = np.full(len(names), None, object), ~names.isna()
        labels[present] = np.asarray(names[present], object)
        return codes, labels
    if hasattr(type(value), "to_physical") and (value.has_nulls() or not value.dtype.is_numeric()):
        codes, firsts = _code_array(np.asarray(_polars_codes(value)))
        return codes, np.fromiter(value.gather(firsts).to_list(), object)
    # A list stays as objects, or NumPy would turn NaN among text into the label "nan".
    array = np.asarray(value, object if isinstance(value, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{what} must hold one label for each row, not shape {array.shape}.")
    if array.dtype.kind in "TV":
        array = array.astype(object)
    codes, firsts = _code_array(array)
    return codes, array[firsts]


def _polars_codes(value: Any) -> Any:
    if value.dtype == polars.String:
        value = value.cast(polars.Categorical)
    # Nulls turn integers into floats, which cannot tell large identifiers apart; ranks are small.
    return value.to_physical().rank("dense") if value.has_nulls() else value.to_physical()


def _plain(names: NDArray[Any]) -> NDArray[Any]:
    """Return labels as users would type them: text for bytes, and no NumPy scalars as objects."""
    if names.dtype.kind == "S":
        return np.strings.decode(names, "utf-8", "backslashreplace")
    if names.dtype.kind in "mM":  # finer than microseconds, they would be listed as integers
        coarse = names.astype(f"{names.dtype.kind}8[us]")
        is_fine = np.datetime_data(names.dtype)[0] == "ns"
        return coarse if is_fine and np.array_equal(coarse, names, equal_nan=True) else names
    if names.dtype == object and set(map(type, names)) != {str}:
        return np.fromiter(map(_plain_label, names), object, len(names))
    return names


def _plain_label(name: Any) -> Any:
    if isinstance(name, bytes):
        return name.decode("utf-8", "backslashreplace")
    return _plain(np.array([name])).item() if isinstance(name, np.generic) else name


def _code_array(array: NDArray[Any]) -> tuple[Indices, Indices]:
    if array.dtype == object:
        return rows.code_objects(np.require(array, None, "W"))  # Cython has no const object view
    width = -(-array.itemsize // 8) or 1
    if array.itemsize != 8 * width:
        kind = array.dtype.kind
        widened = {"U": f"U{2 * width}", "S": f"S{8 * width}", "f": "f8"}.get(kind, "i8")
        array = array.astype(widened)
    return rows.code_words(np.require(array, None, ["C", "A"]).view(np.uint64).reshape(-1, width))
