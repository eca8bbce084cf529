"""A law given as text. It starts as a function does, but its derivatives are exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.expressions import parse, quote
from gls.inputs.dataset import MAX_PREDICTORS
from gls.models.exact_rows import ExactRows, Text
from gls.models.function import Function
from gls.models.interface import Slots, Supplier
from gls.models.user_function import UserFunction

UNREMARKABLE = 0.7371  # a parameter's value at which no power is whole, and nothing cancels


def read_parameters(text: str, predictors: Sequence[str], response: str) -> tuple[str, ...]:
    """Return the names in a law that are not predictors, in order of appearance."""
    law = parse(text, "model")
    if law.labels or law.gives_labels:
        raise InputError(
            "model: a written law takes numbers. Make the comparison with text a predictor, as in "
            """x={"W": 'WALMAT == "W"'}."""
        )
    parameters = tuple(name for name in law.names if name not in predictors)
    if unused := [name for name in predictors if name not in law.names]:
        raise InputError(
            f"model does not use the predictor {quote(unused[0])}, and takes "
            f"{', '.join(parameters) or 'nothing'} for parameters. Write the law in the "
            f"predictors' names ({', '.join(map(quote, predictors))}), or give x as a dict."
        )
    if response in parameters:
        raise InputError(f"model holds the response {response!r}; write only what it equals.")
    if not 0 < len(parameters) <= MAX_PREDICTORS:
        raise InputError(
            f"model has {len(parameters)} parameters, the names that are not predictors; it takes "
            f"1 to {MAX_PREDICTORS}."
        )
    return parameters


@dataclass(frozen=True)
class _Call:
    """A text as ``f(x, *parameters)``."""

    law: Text

    def __call__(self, x: Floats, *values: float) -> Any:
        names = (*self.law.predictors, *self.law.parameters)
        return parse(self.law.text).evaluate(dict(zip(names, (*x, *values), strict=True)))


class WrittenLaw(UserFunction):
    """A law such as ``"E + A / N**alpha"``."""

    def __init__(
        self, text: str, predictors: tuple[str, ...], parameters: tuple[str, ...], logs_y: bool
    ) -> None:
        self.law = Text(text, predictors, parameters, logs_y)
        ones = (1.0,) * len(parameters)
        super().__init__(Function(_Call(self.law), repr(text), parameters, ones, False), logs_y)

    def supplier(self, slots: Slots, errors_follow_mean: bool, freezes_mean: bool) -> Supplier:
        """Return exact rows; but differences if the law may have no slope at some of them."""
        if self._ends_at_a_row(slots):
            return super().supplier(slots, errors_follow_mean, freezes_mean)
        return ExactRows(self.law, slots, errors_follow_mean, freezes_mean)

    def _ends_at_a_row(self, slots: Slots) -> bool:
        """Tell whether a noisy predictor reaches the end of the domain, as 0 does for ``x**h``."""
        noisy = [j - 1 for j, partner, own in slots.terms[1:] if j == partner and own.size]
        values = np.full(len(self.law.parameters), UNREMARKABLE)
        for j in noisy:
            ends = slots.x[:, [slots.x[j].argmin(), slots.x[j].argmax()] * 2]
            ends[j, 2:] = np.nextafter(ends[j, 2:], [-np.inf, np.inf])
            at, beyond = np.isnan(self.function(ends, values)).reshape(2, 2)
            if (beyond & ~at).any():
                return True
        return False
