import numpy as np

from gls.solver.points import Points, join, lowest


def points(owners, ranks, converged, groups=1):
    numbers = np.arange(len(owners), dtype=float)
    by_group = {"slopes": np.ones((len(owners), groups, 2))}
    ranks, converged = np.array(ranks, float), np.array(converged, bool)
    return Points(np.array(owners), numbers[:, None], ranks, converged, ranks, by_group, {})


def test_an_unverified_point_wins_only_if_it_is_clearly_lower():
    owners = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    ranks = [5 - 1e-9, 5, 4.9, 5, np.inf, np.inf, np.nan, 7, 3, 3]
    best = lowest(points(owners, ranks, [0, 1, 0, 1, 0, 1, 0, 0, 1, 1]), 5)
    assert best.theta[:, 0].tolist() == [1, 2, 5, 7, 8]


def test_an_estimators_arrays_by_group_are_padded_and_trimmed():
    both = join([points([0], [1], [1], groups=2), points([1], [1], [1], groups=3)])
    assert both.by_group["slopes"].sum(axis=2).tolist() == [[2, 2, 0], [2, 2, 2]]
    assert both.member(0, 2).by_group["slopes"].shape == (1, 2, 2)
