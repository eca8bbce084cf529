"""Stacks of small matrices, and medians, in counts that fill no whole number of vectors."""

import numpy as np
import pytest
from scipy import linalg

from gls.solver.matrices import invert, joint_axes

any_size = pytest.mark.parametrize(("count", "size"), [(1, 1), (3, 2), (9, 5), (17, 12)])


def grams(rng, count, size, rank):
    """Their variables differ in scale by up to a thousand times."""
    columns = rng.normal(size=(count, size, rank)) * np.geomspace(1, 1e3, size)[:, None]
    return columns @ columns.mT


@any_size
def test_inverses(kernel, count, size):
    matrices = grams(np.random.default_rng(size), count, size, size + 3)
    assert invert(matrices) == pytest.approx(np.linalg.inv(matrices), rel=1e-8, abs=0)


@any_size
@pytest.mark.parametrize("rank", [0, 1, 20])
def test_joint_axes(kernel, count, size, rank):
    rng = np.random.default_rng(size)
    parts = grams(rng, count, size, rank)
    wholes = parts + grams(rng, count, size, size + 3)
    shares, axes = joint_axes(parts, wholes)
    identities = np.broadcast_to(np.eye(size), parts.shape)
    assert axes @ wholes @ axes.mT == pytest.approx(identities, abs=1e-10)
    assert axes @ parts @ axes.mT == pytest.approx(identities * shares[:, None], abs=1e-10)
    expected = [linalg.eigvalsh(*pair) for pair in zip(parts, wholes, strict=True)]
    assert np.sort(shares) == pytest.approx(np.array(expected), abs=1e-10)


@pytest.mark.parametrize("bad", [0, np.nan])
def test_a_matrix_without_an_answer_leaves_its_neighbours_alone(kernel, bad):
    parts, wholes = grams(np.random.default_rng(0), 10, 3, 6).reshape(2, 5, 3, 3)
    spoilt, others = wholes.copy(), np.arange(5) != 2
    spoilt[2] = bad
    for solve in invert, lambda own: joint_axes(parts, own)[0]:
        assert not np.isfinite(solve(spoilt)[2]).any()
        assert solve(spoilt)[others] == pytest.approx(solve(wholes)[others], rel=1e-9)


@pytest.mark.parametrize("has_ties", [False, True])
def test_medians_are_those_of_rows_repeated_by_their_weights(kernel, has_ties):
    rng = np.random.default_rng(0)
    edges = np.cumsum([0, 500, *rng.integers(0, 9, 200)])
    values, counts = rng.normal(size=edges[-1]), rng.integers(0, 4, edges[-1])
    values = values.round() if has_ties else values
    repeats = np.split(values.repeat(counts), np.append(0, counts.cumsum())[edges[1:-1]])
    expected = [np.median(own) if len(own) else np.nan for own in repeats]
    before = values.copy()
    assert kernel.medians(values, 0.1 * counts, edges) == pytest.approx(expected, nan_ok=True)
    assert (values == before).all()
