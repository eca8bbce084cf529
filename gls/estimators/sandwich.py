"""The covariance of theta, for each problem of a table.

The sandwich H^-1 (sum of s s') H^-1 is too narrow for few rows, because a fit shrinks its own
scores s. Each score is therefore restored to what it would be had its rows been left out:
divided by 1 - leverage for a row, multiplied by (I - A M)^-1 for a cluster with information A.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask, reciprocal
from gls.estimators.interface import Covariance
from gls.estimators.linearisation import Linearisation
from gls.problem.clustering import Clustering
from gls.solver.passes import Chunk

HEAVY = 0.02  # a cluster with less leverage is corrected by that scalar, and errs by less than this
MOST_LEVERAGE = 0.98  # a cluster that alone sets a parameter says nothing of its error


class ClusterScores(NamedTuple):
    """By cluster: its restored score (a column), its leverage and its problem."""

    scores: Floats
    leverage: Floats
    owners: Indices
    unseen: Floats  # by problem: the information in directions that single clusters set


class Sandwich:
    """The parts that the covariances of one fit share."""

    def __init__(self, linear: Linearisation) -> None:
        self._linear, self.table = linear, linear.table

        def moments(chunk: Chunk) -> tuple[Floats, Floats, Floats]:
            rows, owners = chunk.rows, chunk.owners
            information = _grams(rows.design, rows.fit_weight, owners, owners[-1] + 1)
            return (
                information,
                _sums(rows.fit_weight > 0, owners),
                _sums(rows.weight * rows.residual**2, owners),
            )

        self._information, self.counts, self.squares = self._total(moments)
        self.bread, self.hat = linear.bread(), linear.inverse(self._information)
        self.dof = np.where(
            self.counts > self.table.n_free, self.counts - self.table.n_free, np.nan
        )

    def _total(self, function: Callable[[Chunk], tuple[Floats, ...]]) -> list[Floats]:
        """Return, by problem, the sums over the chunks of what the function gives by problem."""
        parts = self._linear.map(lambda chunk: (chunk.problems, function(chunk)))
        totals = [np.zeros((self.table.n_problems, *own.shape[1:])) for own in parts[0][1]]
        for problems, sums in parts:
            for total, own in zip(totals, sums, strict=True):
                total[problems] += own
        return totals

    def _leverage(self, chunk: Chunk) -> Floats:
        hat = self.hat[chunk.problems]
        return chunk.rows.fit_weight * _kernels.kernel.quadratic_forms(
            chunk.rows.design, hat, chunk.owners
        )

    def by_row(self, tempered: bool = True) -> Covariance:
        """Return the sandwich for independent rows."""
        usual = np.minimum(2 * self.table.n_free * reciprocal(self.counts), 0.9)

        def restored(chunk: Chunk) -> tuple[Floats, ...]:
            rows, owners, count = chunk.rows, chunk.owners, chunk.owners[-1] + 1
            leverage, low = self._leverage(chunk), usual[chunk.problems][owners]
            left = 1 - np.minimum(leverage, MOST_LEVERAGE)
            # A row that sets a parameter nearly alone shows nothing of its own error, so the more
            # unusual its leverage, the more it is given the error that the other rows show.
            alone = np.clip(
                2 * (leverage - np.maximum(low, 0.2)) / (1 - np.maximum(low, 0.2)), 0, 1
            )
            own, weights = 1 - alone, alone * rows.fit_weight * rows.weight
            return (
                _grams(rows.scores, own / (left * left), owners, count),
                _grams(rows.design, weights, np.where(alone > 0, owners, -1), count),
                _sums(own * leverage * rows.weight / left, owners),
            )

        meat, unseen, seen = self._total(restored)
        if tempered:
            # Restoring every score overshoots by n / (n - p), which for a line just offsets the
            # noise in the sum. With more parameters, half of the further overshoot is taken back.
            meat *= np.sqrt(np.minimum(self.dof / np.maximum(self.counts - 2, 1), 1))[:, None, None]
        return self._enclose(meat, self.dof, unseen, seen)

    def by_cluster(self, clusters: Clustering) -> Covariance:
        """Return the sandwich for independent clusters."""
        scores, leverage, owners, unseen = self.cluster_scores(clusters)
        meat = _grams(scores, np.ones(len(owners)), owners, len(self.bread))
        seen = np.round(self.table.n_free - _trace(unseen, self.hat))
        counts = np.bincount(owners, leverage > 0, len(meat))
        dof = np.minimum(np.where(counts > 1, counts - 1, np.nan), self.dof)
        return self._enclose(meat, dof, unseen, seen)

    def cluster_scores(self, clusters: Clustering) -> ClusterScores:
        """Return each cluster's restored score."""
        table = self.table
        owners = table.segments.searchsorted(clusters.segments, "right") - 1

        def by_run(chunk: Chunk) -> tuple[Indices, Floats]:
            own = clusters.of_slot[chunk.slots]
            firsts = _run_starts(own)
            return own[firsts], np.add.reduceat(
                np.vstack([chunk.rows.scores, self._leverage(chunk)]), firsts, 1
            )

        totals = np.zeros((table.n_parameters + 1, len(owners)))
        for run_clusters, sums in self._linear.map(by_run):
            for total, own in zip(totals, sums, strict=True):
                np.add.at(total, run_clusters, own)
        scores, leverage = totals[:-1], totals[-1]
        heavy, unseen = np.flatnonzero(leverage > HEAVY), np.zeros(self.bread.shape)
        restored = scores / (1 - np.minimum(leverage, HEAVY))
        if heavy.size:
            position = np.full(len(owners), -1)
            position[heavy] = np.arange(len(heavy))

            def informations(chunk: Chunk) -> tuple[int, Floats]:
                own = position[clusters.of_slot[chunk.slots]]
                first = own[own >= 0].min(initial=len(heavy))
                return first, _grams(
                    chunk.rows.design,
                    chunk.rows.fit_weight,
                    own - first,
                    max(own.max() + 1 - first, 0),
                )

            information = np.zeros((len(heavy), *self.bread.shape[1:]))
            for first, grams in self._linear.map(informations):
                information[first : first + len(grams)] += grams
            own, alone = _restore(scores[:, heavy].T, information, _root(self.hat)[owners[heavy]])
            restored[:, heavy] = own.T
            np.add.at(unseen, owners[heavy], alone)
        return ClusterScores(restored, leverage, owners, unseen)

    unit_scores = cluster_scores  # for `diagnostics.influence`

    def _enclose(self, meat: Floats, dof: Floats, unseen: Floats, seen: Floats) -> Covariance:
        """Return the sandwich, with the `unseen` information given the error of the rest.

        `seen` is the leverage of what the meat holds.
        """
        # By way of a root: the plain product loses twice the digits to correlated parameters.
        half = self.bread @ _root(meat)
        matrix = half @ half.transpose(0, 2, 1)
        if unseen.any():
            level = _trace(matrix, self._information) * reciprocal(seen)
            matrix += self.hat @ unseen @ self.hat * level[:, None, None]
        matrix[np.isnan(dof)] = np.nan
        return Covariance((matrix + matrix.transpose(0, 2, 1)) / 2, dof)


def _root(matrices: Floats) -> Floats:
    """Return R with R R' = each matrix, by Cholesky's method; they may be singular."""
    root, rest = np.zeros(matrices.shape), matrices.copy()
    for j in range(matrices.shape[1]):
        pivot = np.where(rest[:, j, j] > 1e-15 * matrices[:, j, j], rest[:, j, j], np.inf)
        root[:, j:, j] = rest[:, j:, j] / np.sqrt(pivot)[:, None]
        rest[:, j:, j:] -= root[:, j:, j, None] * root[:, None, j:, j]
    return root


def _trace(a: Floats, b: Floats) -> Floats:
    return np.einsum("kij,kij->k", a, b)


def _run_starts(codes: Indices) -> Indices:
    return np.flatnonzero(np.concatenate(([True], codes[1:] != codes[:-1])))


def _sums(values: Floats | Mask, owners: Indices) -> Floats:
    firsts, sums = _run_starts(owners), np.zeros(owners[-1] + 1)
    sums[owners[firsts]] = np.add.reduceat(values, firsts)
    return sums


def _grams(vectors: Floats, weights: Floats, owners: Indices, count: int) -> Floats:
    grams = np.zeros((count, len(vectors), len(vectors)))
    _kernels.kernel.add_grams(vectors, weights, owners, grams)
    return grams


def _restore(scores: Floats, information: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Return (I - A M)^-1 s = s + A R (I - R' A R)^-1 R' s, with M = R R' and leverages capped.

    Also return the part of A where the cap acts.
    """
    leverages, axes = np.linalg.eigh(root.transpose(0, 2, 1) @ information @ root)
    root = root @ axes
    along = (scores[:, None] @ root)[:, 0] / (1 - np.minimum(leverages, MOST_LEVERAGE))
    reach = information @ root
    alone = (reach * (leverages > MOST_LEVERAGE)[:, None]) @ reach.transpose(0, 2, 1)
    return scores + (reach @ along[..., None])[..., 0], alone
