"""The covariance of theta, for each problem of a table.

The sandwich H^-1 (sum of s s') H^-1 is too narrow for few rows, because a fit shrinks its own
scores s. Each score is therefore restored to what it would be had its rows been left out:
divided by 1 - leverage for a row, multiplied by (I - A M)^-1 for a cluster with information A.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask, reciprocal
from gls.estimators.interface import Covariance
from gls.problem.clustering import Clustering
from gls.problem.table import Table
from gls.solver.matrices import enclose, root

HEAVY = 0.02  # a cluster with less leverage is corrected by that scalar, and errs by less than this
MOST_LEVERAGE = 0.98  # a cluster that alone sets a parameter says nothing of its error
# A row's leverage is unusual from twice the mean, the customary mark, but within these limits.
UNUSUAL_LEVERAGE = 0.2, 0.9


class Scores(NamedTuple):
    """What the sandwich needs of some slots."""

    residual: Floats
    weight: Floats  # the user's
    fit_weight: Floats  # in an equivalent least-squares fit; 0 for a rejected row
    design: Floats  # (parameters, slots): d mean / d theta, up to a factor in `fit_weight`
    scores: Floats  # (parameters, slots): each row's share of the estimating equations


class ScoredChunk(NamedTuple):
    """Some slots and their scores. `owners` counts from the first of its `problems`."""

    slots: slice
    problems: slice
    owners: Indices
    rows: Scores


class Linearised(Protocol):
    """A method's equations to first order, at one solution for each problem of a table."""

    table: Table

    def bread(self) -> Floats:
        """Return how theta answers a change in the equations."""

    def inverse(self, matrices: Floats) -> Floats:
        """Return each problem's inverse on the directions that its equalities leave free."""

    def map[Result](self, function: Callable[[ScoredChunk], Result]) -> list[Result]:
        """Return the function of every chunk of rows, in order."""


class ClusterScores(NamedTuple):
    """By cluster: its restored score (a column), its leverage and its problem."""

    scores: Floats
    leverage: Floats
    owners: Indices
    unseen: Floats  # by problem: the information in directions that single clusters set


class Sandwich:
    """The parts that the covariances of one fit share."""

    def __init__(self, linear: Linearised) -> None:
        self._linear, self.table = linear, linear.table

        def moments(chunk: ScoredChunk) -> tuple[Floats, Floats, Floats]:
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

    def _total(self, function: Callable[[ScoredChunk], tuple[Floats, ...]]) -> list[Floats]:
        """Return, by problem, the sums over the chunks of what the function gives by problem."""
        parts = self._linear.map(lambda chunk: (chunk.problems, function(chunk)))
        totals = [np.zeros((self.table.n_problems, *own.shape[1:])) for own in parts[0][1]]
        for problems, sums in parts:
            for total, own in zip(totals, sums, strict=True):
                total[problems] += own
        return totals

    def _leverage(self, chunk: ScoredChunk) -> Floats:
        hat = self.hat[chunk.problems]
        return chunk.rows.fit_weight * _kernels.kernel.quadratic_forms(
            chunk.rows.design, hat, chunk.owners
        )

    def by_row(self, tempered: bool = True) -> Covariance:
        """Return the sandwich for independent rows."""
        usual = np.clip(2 * self.table.n_free * reciprocal(self.counts), *UNUSUAL_LEVERAGE)

        def restored(chunk: ScoredChunk) -> tuple[Floats, ...]:
            rows, owners, count = chunk.rows, chunk.owners, chunk.owners[-1] + 1
            leverage, low = self._leverage(chunk), usual[chunk.problems][owners]
            left = 1 - np.minimum(leverage, MOST_LEVERAGE)
            # A row that sets a parameter nearly alone shows nothing of its own error, so the more
            # unusual its leverage, the more it is given the error that the other rows show.
            alone = np.clip(2 * (leverage - low) / (1 - low), 0, 1)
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
            share = self.dof / (self.counts - 2).clip(min=1)
            meat *= np.sqrt(share.clip(max=1))[:, None, None]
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
        p = self.table.n_parameters
        owners = self.table.segments.searchsorted(clusters.segments, "right") - 1

        def by_run(chunk: ScoredChunk) -> tuple[Indices, Floats]:
            own, rows = clusters.of_slot[chunk.slots], chunk.rows
            firsts = _run_starts(own)
            by_slot = np.vstack([rows.scores, self._leverage(chunk), rows.fit_weight > 0])
            return own[firsts], np.add.reduceat(by_slot, firsts, 1)

        totals = np.zeros((p + 2, len(owners)))
        for run_clusters, sums in self._linear.map(by_run):
            for total, own in zip(totals, sums, strict=True):
                np.add.at(total, run_clusters, own)
        scores, leverage, sizes = totals[:p], totals[p], totals[p + 1]
        restored, unseen = scores / (1 - np.minimum(leverage, HEAVY)), np.zeros(self.bread.shape)
        heavy = leverage > HEAVY
        if heavy.any():
            roots = root(self.hat)
            small = self._weighted_rows(clusters, heavy & (sizes < p))
            for chosen, factors in small + self._information_roots(clusters, heavy & (sizes >= p)):
                own = owners[chosen]
                hats = roots[0] if len(roots) == 1 else roots[own]
                changes, alone = _restore(scores[:, chosen].T, factors, hats)
                restored[:, chosen] = scores[:, chosen] + changes.T
                setters, directions = np.nonzero(alone.any(axis=2))
                if len(setters):
                    vectors = np.ascontiguousarray(alone[setters, directions].T)
                    unseen += _grams(vectors, np.ones(len(setters)), own[setters], len(unseen))
        return ClusterScores(restored, leverage, owners, unseen)

    def _weighted_rows(self, clusters: Clustering, chosen: Mask) -> list[tuple[Indices, Floats]]:
        """Return the clusters of each size, and their rows X, for which X' X is the information."""
        if not chosen.any():
            return []

        def pick(chunk: ScoredChunk) -> tuple[Indices, Floats]:
            own, rows = clusters.of_slot[chunk.slots], chunk.rows
            kept = chosen[own] & (rows.fit_weight > 0)
            return own[kept], (rows.design[:, kept] * np.sqrt(rows.fit_weight[kept])).T

        labels, vectors = map(np.concatenate, zip(*self._linear.map(pick), strict=True))
        order = np.argsort(labels, kind="stable")
        members, firsts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
        return [
            (members[sizes == size], vectors[order[firsts[sizes == size, None] + np.arange(size)]])
            for size in np.unique(sizes)
        ]

    def _information_roots(
        self, clusters: Clustering, chosen: Mask
    ) -> list[tuple[Indices, Floats]]:
        """Return the same for clusters of many rows, with a square X in place of the rows."""
        if not chosen.any():
            return []
        members = np.flatnonzero(chosen)
        positions = np.where(chosen, chosen.cumsum() - 1, -1)

        def informations(chunk: ScoredChunk) -> tuple[int, Floats]:
            own, rows = positions[clusters.of_slot[chunk.slots]], chunk.rows
            first = int(own[own >= 0].min(initial=len(members)))
            count = max(int(own.max()) + 1 - first, 0)
            return first, _grams(rows.design, rows.fit_weight, own - first, count)

        information = np.zeros((len(members), *self.bread.shape[1:]))
        for first, grams in self._linear.map(informations):
            information[first : first + len(grams)] += grams
        return [(members, root(information).mT)]

    def _enclose(self, meat: Floats, dof: Floats, unseen: Floats, seen: Floats) -> Covariance:
        """Return the sandwich, with the `unseen` information given the error of the rest.

        `seen` is the leverage of what the meat holds.
        """
        matrix = enclose(self.bread, meat)
        if unseen.any():
            level = _trace(matrix, self._information) * reciprocal(seen)
            matrix += self.hat @ unseen @ self.hat * level[:, None, None]
        matrix[np.isnan(dof)] = np.nan
        return Covariance((matrix + matrix.transpose(0, 2, 1)) / 2, dof)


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


def _restore(scores: Floats, factors: Floats, hat_root: Floats) -> tuple[Floats, Floats]:
    """Return what (I - X' X M)^-1 adds to each score s, which is X' (I - X M X')^-1 X M s.

    M is R R', for the `hat_root` R. The eigenvalues of X M X' are leverages, and are capped. Also
    return the rows whose information lies where the cap acts.
    """
    whitened = factors @ hat_root
    leverages, axes = np.linalg.eigh(whitened @ whitened.mT)
    along = (scores[:, None] @ hat_root) @ whitened.mT @ axes
    along /= 1 - np.minimum(leverages, MOST_LEVERAGE)[:, None]
    directions = axes.mT @ factors
    alone = np.sqrt(np.where(leverages > MOST_LEVERAGE, leverages, 0))
    return (along @ directions)[:, 0], directions * alone[..., None]
