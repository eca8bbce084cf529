"""The result of `gls.compare`."""

from collections.abc import Iterator, Mapping
from typing import Any

from gls.exceptions import InputError, unknown_name
from gls.result.fit import Fit
from gls.result.leave_one_out import LeaveOneOut
from gls.result.presentable import PresentableComparison


class Comparison(PresentableComparison, Mapping[str, Fit]):
    """Several fits by name, which print as one table. `gls.compare` makes one of methods.

    Parameters
    ----------
    fits : dict of Fit
        By the name to show. They may differ in their rows and their predictors.
    """

    def __init__(self, fits: Mapping[str, Fit]) -> None:
        is_valid = isinstance(fits, Mapping) and all(isinstance(f, Fit) for f in fits.values())
        if not (is_valid and fits):
            raise InputError('Comparison takes fits by name, such as {"all": fit, "metal": other}.')
        self._fits = dict(fits)
        self._held_out: dict[str, LeaveOneOut] | None = None

    @property
    def held_out(self) -> dict[str, LeaveOneOut] | None:
        """After `leave_one_out`, each fit's study, with its `score`."""
        return self._held_out and dict(self._held_out)

    def leave_one_out(self, **options: Any) -> Comparison:
        """Return the comparison with each fit's error in predicting a group from the others.

        Parameters
        ----------
        **options
            As for `Fit.leave_one_out`.
        """
        scored = Comparison(self._fits)
        scored._held_out = {name: fit.leave_one_out(**options) for name, fit in self.items()}
        return scored

    def labelled(
        self, symbols: Mapping[str, str] | None = None, units: Mapping[str, str] | None = None
    ) -> Comparison:
        """Return the comparison with symbols and units, as for `Fit.labelled`."""
        names = {
            key: (*fit.model.predictors, fit.model.response, *fit.model.parameters)
            for key, fit in self.items()
        }
        known = dict.fromkeys(name for own in names.values() for name in own)

        def among(given: Any, own: tuple[str, ...], what: str) -> Any:
            if not isinstance(given, Mapping):
                return given
            for name in given.keys() - known:
                raise unknown_name(what, name, known)
            return {name: text for name, text in given.items() if name in own}

        found = Comparison(
            {
                key: self[key].labelled(among(symbols, own, "symbols"), among(units, own, "units"))
                for key, own in names.items()
            }
        )
        found._held_out = self._held_out
        return found

    def __getitem__(self, name: str) -> Fit:
        return self._fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)
