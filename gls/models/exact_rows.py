"""A written law's mean and propagated variance, with their exact derivatives, for the kernels."""

from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.expressions import Node, StagedProgram, derivative, parse, sensitivity
from gls.expressions.derivatives import ZERO, plus, times
from gls.expressions.graph import apply, leaf
from gls.expressions.logs import through_logs
from gls.models.interface import Slots
from gls.models.propagation import error_root

CHUNK = 1 << 13  # slots at a time, so that the intermediate results stay in cache
Pair = tuple[int, int]


class Text(NamedTuple):
    """A written law, and whether it is fitted to the log of y."""

    text: str
    predictors: tuple[str, ...]
    parameters: tuple[str, ...]
    logs_y: bool


class _Form(NamedTuple):
    """All that shapes the formulas of the rows."""

    law: Text
    root: tuple[Pair, ...]  # the entries of `error_root`
    with_y: tuple[int, ...]  # the predictors whose errors are correlated with that of y
    positive: tuple[str, ...]  # the predictors that are so in every row
    y_error_of_mean: bool
    freezes_mean: bool


class ExactRows:
    """Evaluates the derivatives of a written law over the slots of one problem: a `Supplier`."""

    def __init__(
        self, law: Text, slots: Slots, errors_follow_mean: bool, freezes_mean: bool
    ) -> None:
        root, of_mean = error_root(slots), slots.y_error_is_relative and errors_follow_mean
        unit = np.abs(slots.y) if slots.y_error_is_relative and not of_mean else 1
        with_y = {j: own * unit for j, partner, own in slots.terms[1:] if not partner}
        lows = zip(law.predictors, slots.x.min(axis=1, initial=np.inf), strict=True)
        positive = tuple(name for name, low in lows if low > 0)
        self._form = _Form(law, tuple(root), tuple(with_y), positive, of_mean, freezes_mean)
        self._sizes, self._count = slots.parameter_sizes, len(slots.y)
        self._inputs: dict[str, Any] = dict(zip(law.predictors, slots.x, strict=True))
        self._inputs |= {_name("root", *pair): own for pair, own in root.items()}
        self._inputs |= {_name("with y", j): own for j, own in with_y.items()}
        self._inputs |= {_name("size", k): size for k, size in enumerate(self._sizes)}
        self._inputs[_name("shrink")] = 1 / slots.y_scale
        self._out: dict[str, Floats] = {}
        self._prepared: dict[str, list[dict[str, Any]]] = {}

    def moments(self, theta: Floats) -> Floats:
        """Return the mean, and the variance that the errors on x add."""
        return self._rows("moments", theta).copy()

    def values(self, theta: Floats) -> Floats:
        """Return those two rows, then the gradient of each."""
        self._theta = theta.copy()
        return self._rows("values", theta)

    def values_and_noise(self, theta: Floats) -> Floats:
        """Return `values`, then what each independent error on x does to the mean's gradient."""
        return self._rows("values_and_noise", theta)

    @np.errstate(all="ignore")
    def curvature(self, d_mean: Floats, d_variance: Floats) -> Floats:
        """Return the Hessian's share from the second derivatives, at the last point supplied."""
        p, sums = len(self._theta), np.zeros(1)
        for part, found in self._chunks("curvature", self._theta):
            factors = [d_mean[part], d_variance[part]] * (len(found) // 2)
            sums = sums + [np.sum(own * by) for own, by in zip(found, factors, strict=True)]
        upper = np.zeros((p, p))
        upper[np.triu_indices(p)] = sums[::2] + sums[1::2]
        return upper + np.triu(upper, 1).T

    def _rows(self, kind: str, theta: Floats) -> Floats:
        program, out = _program(self._form, kind), self._out.get(kind)
        changing = range(program.n_outputs) if out is None else program.moving
        if out is None:  # kept, as fresh memory for so many rows costs as much as filling it
            out = self._out[kind] = np.empty((program.n_outputs, self._count))
        for part, found in self._chunks(kind, theta):
            for k in changing:
                out[k, part] = found[k]
        return out

    def _chunks(self, kind: str, theta: Floats) -> Any:
        """Yield each chunk's slots, with the outputs there."""
        program = _program(self._form, kind)
        parts = [slice(first, first + CHUNK) for first in range(0, self._count, CHUNK)]
        if kind not in self._prepared:
            self._prepared[kind] = [
                program.prepare({k: v[part] if np.ndim(v) else v for k, v in self._inputs.items()})
                for part in parts
            ]
        values = dict(zip(self._form.law.parameters, theta * self._sizes, strict=True))
        for part, prepared in zip(parts, self._prepared[kind], strict=True):
            yield part, program(prepared, values)


def _name(*parts: object) -> str:
    """Return the name of an input of our own. No user's name holds a null character."""
    return "\0".join(["", *map(str, parts)])


def _input(*parts: object) -> Node:
    return leaf("name", _name(*parts))


@lru_cache(maxsize=64)
def _program(form: _Form, kind: str) -> StagedProgram:
    """Return the program for one of the methods of `ExactRows`."""
    law, shrink = form.law, _input("shrink")
    fitted = through_logs(parse(law.text).root, form.positive, law.logs_y)
    mean, indices = times(shrink, fitted), range(len(law.parameters))

    def in_theta(node: Node, k: int) -> Node:
        return times(_input("size", k), derivative(node, law.parameters[k]))

    # A slope is `gain` times a part that is differentiated. Relative slopes hold the mean fixed.
    gain = mean if form.freezes_mean else shrink
    noisy = sorted({j for j, _ in form.root})
    slopes = {j: sensitivity(fitted, law.predictors[j - 1])[form.freezes_mean] for j in noisy}

    def by_source(own: dict[int, Node]) -> list[Node]:
        """Return what each independent error does to a quantity that has these slopes."""
        scaled = {(j, k): times(own[j], _input("root", j, k)) for j, k in form.root}
        return [
            times(gain, _sum([term for (_, k), term in scaled.items() if k == source]))
            for source in noisy
        ]

    def with_y(own: dict[int, Node]) -> Node:
        """Return what the correlations with y add to the variance."""
        total = times(gain, _sum([times(own[j], _input("with y", j)) for j in form.with_y]))
        return times(-2, times(apply("abs", mean), total) if form.y_error_of_mean else total)

    errors = by_source(slopes)
    variance = plus(_sum([apply("square", own) for own in errors]), with_y(slopes))
    outputs = [mean, variance]
    if kind != "moments":
        bends = [{j: in_theta(own, k) for j, own in slopes.items()} for k in indices]
        noise = [by_source(own) for own in bends]
        doubled = [times(2, own) for own in errors]
        d_mean = [in_theta(mean, k) for k in indices]
        d_variance = [
            plus(_sum(list(map(times, doubled, noise[k], strict=True))), with_y(bends[k]))
            for k in indices
        ]
        outputs += d_mean + d_variance
        if kind == "values_and_noise":
            outputs += [own for source in zip(*noise, strict=True) for own in source]
        elif kind == "curvature":
            pairs = combinations_with_replacement(indices, 2)
            outputs = [in_theta(own[j], k) for j, k in pairs for own in (d_mean, d_variance)]
    return StagedProgram(outputs, law.parameters)


def _sum(terms: list[Node]) -> Node:
    return reduce(plus, terms, ZERO)
