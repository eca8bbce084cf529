"""The line on which new rows lie: the law, a group's own line, or that of a group not yet seen.

Groups are given by position, one for each point; `NEW` stands for one that the fit did not see.
Variances are those of the value, or of its log if the model `is_multiplicative`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Indices
from gls.exceptions import InputError, unknown_name
from gls.inference.intervals import Variance, blended_dof, combination_dof, satterthwaite
from gls.inference.law import Law
from gls.result.record import Findings, GroupEffects

NEW = -1
NUDGE = 1e-4  # of a standard error: over it any law is straight
CHUNK_NUMBERS = 1 << 20  # in the small matrices of the points that are handled together


def read_groups(group: Any, positions: Mapping[Any, int] | None, shape: tuple[int, ...]) -> Any:
    """Return the position of one label, or of each point's; None is a new group."""
    is_one = group is None or isinstance(group, str) or not np.iterable(group)
    if isinstance(group, tuple) and any(isinstance(label, tuple) for label in positions or ()):
        is_one = True
    if is_one:
        return _position(group, positions)
    labels: Sequence[Any] = group.to_pylist() if hasattr(group, "to_pylist") else list(group)
    if (len(labels),) != shape:
        raise InputError(
            f"group is one label, or one for each point; got {len(labels)} labels for points of "
            f"shape {shape}."
        )
    return np.array([_position(label, positions) for label in labels], np.intp)


def _position(label: Any, positions: Mapping[Any, int] | None) -> int:
    if label is None:
        return NEW
    if positions is None:
        raise InputError(f"group={label!r} needs a fit that was given groups=.")
    try:
        return positions[label.item() if isinstance(label, np.generic | np.ndarray) else label]
    except KeyError, TypeError, ValueError:
        raise unknown_name("group (None means a new one)", label, positions) from None


def line_values(law: Law, effects: GroupEffects | None, points: Floats, groups: Any) -> Floats:
    """Return the value at each point of its group's own line; the law's for a new group."""
    values = law.predict(points)
    if effects is None or np.all(groups == NEW):
        return values
    if law.model.is_built_in:
        shifts = np.vecdot(_gradients(law, points), effects.thetas[groups] - law.theta)
    else:
        shifts = effects.offsets[groups]
    shifts = np.where(groups == NEW, 0, shifts)
    return values * np.exp(shifts) if law.model.is_multiplicative else values + shifts


class Lines(NamedTuple):
    """What sets the uncertainty of a line."""

    law: Law
    findings: Findings
    effects: GroupEffects | None
    dof_parts: Floats | None

    def variances(self, points: Floats, groups: Any, of_a_row: bool) -> list[Variance]:
        """Return the line's variance, reckoned in each way that applies.

        In a new group a confidence interval is about the law, but a row lies on its group's line.
        """
        law, is_new = self._of_law(points), groups == NEW
        if self.effects is None:
            if not np.any(is_new) or self.findings.between_groups is None:
                return [law]
            matrix, dof = self.findings.between_groups
            return [law, _either(is_new, Variance(self.law.variance(points, matrix), dof), law)]
        unseen = law.plus(self._about_law(self.effects, points))
        new = unseen if of_a_row else law
        if np.all(is_new):
            return [new]
        own = self._of_own_lines(self.effects, points, np.broadcast_to(groups, len(law.size)))
        # The less a group's rows tell of its line, the more that rests on the few other groups.
        untold = np.divide(own, unseen.size, np.ones(len(own)), where=own < unseen.size)
        own_dof = blended_dof(untold, unseen.dof, self.findings.scatter.dof[groups])
        return [_either(is_new, new, Variance(own, own_dof))]

    def _of_law(self, points: Floats) -> Variance:
        law, parts, covariance = self.law, self.dof_parts, self.findings.covariance
        size = law.variance(points, covariance.matrix)
        if parts is None or not len(size):
            return Variance(size, covariance.dof)
        if not law.model.is_built_in:
            split = np.array([law.variance(points, part) for part in parts])
            return Variance(size, satterthwaite(size, split, covariance.dof))
        gradients = _gradients(law, points)
        chunks = _chunks(len(size), len(parts) * len(law.theta))
        dofs = [combination_dof(covariance, parts, gradients[own]) for own in chunks]
        return Variance(size, np.concatenate(dofs))

    def _about_law(self, effects: GroupEffects, points: Floats) -> Variance:
        dof = max(len(effects.offsets) - 1, 1)
        if self.law.model.is_built_in:
            return Variance(self.law.variance(points, effects.new_group), dof)
        return Variance(np.full(points.shape[1], effects.offset_spread**2), dof)

    def _of_own_lines(self, effects: GroupEffects, points: Floats, groups: Indices) -> Floats:
        law, found = self.law, np.empty(len(groups))
        if not law.model.is_built_in:
            order = np.argsort(groups, kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
                found[own] = _of_shifted_function(law, effects, points[:, own], groups[own[0]])
            return np.maximum(found, 0)
        gradients = _gradients(law, points)
        for part in _chunks(len(groups), len(law.theta) ** 2):
            matrices, vectors = effects.covariances[groups[part]], gradients[part]
            found[part] = np.einsum("ni,nij,nj->n", vectors, matrices, vectors)
        return np.maximum(found, 0)


def _of_shifted_function(law: Law, effects: GroupEffects, points: Floats, group: int) -> Floats:
    """Return the variance of a function plus a group's offset, which takes up some of its error."""
    error = effects.offset_errors[group]
    apart = law.variance(points, effects.covariances[group]) + error**2
    if effects.offset_covariances is None or not error > 0:
        return apart
    step = NUDGE * effects.offset_covariances[group] / error
    ends = law.predict(points, np.array([law.theta - step, law.theta + step]))
    low, high = np.log(ends) if law.model.logs_y else ends
    return apart + error * (high - low) / NUDGE


def _either(is_new: Any, new: Variance, known: Variance) -> Variance:
    if np.all(is_new):
        return new
    return Variance(np.where(is_new, new.size, known.size), np.where(is_new, new.dof, known.dof))


def _gradients(law: Law, points: Floats) -> Floats:
    """Return, as rows, the derivatives in theta of a plane's value or a power law's log."""
    gain = 1 if law.model.logs_x and not law.model.logs_y else law.scales[-1]
    return gain * np.vstack([np.ones(points.shape[1]), law.normalised(points)]).T


def _chunks(count: int, numbers_each: int) -> list[slice]:
    step = max(CHUNK_NUMBERS // max(numbers_each, 1), 1)
    return [slice(first, first + step) for first in range(0, count, step)]
