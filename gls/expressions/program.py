"""Several formulas evaluated together, so that what they share is computed once."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gls.expressions.graph import Node, apply, in_order, leaf
from gls.expressions.operations import OPERATIONS


class Program:
    """The steps that compute some nodes. It is plain data: picklable, and safe among threads.

    Attributes
    ----------
    names : tuple of str
        The inputs that it reads.
    """

    def __init__(self, outputs: Iterable[Node]) -> None:
        outputs = list(outputs)
        nodes = in_order(outputs)
        place = {node: k for k, node in enumerate(nodes)}
        last_reader = {own: node for node in nodes for own in node.arguments}
        for node in outputs:
            last_reader.pop(node, None)
        self._outputs = [place[node] for node in outputs]
        self._steps = [
            (
                node.operation,
                node.value,
                [place[own] for own in node.arguments],
                [place[own] for own in node.arguments if last_reader.get(own) is node],
            )
            for node in nodes
        ]
        self.names = tuple(node.value for node in nodes if node.operation in ("name", "label"))

    def __call__(self, inputs: Mapping[str, Any]) -> list[Any]:
        """Return each output, from numbers or arrays that broadcast.

        An output has the shape of the inputs that it reads, so it may be a single number. It may
        be an input's own array, or another output's: do not write to it. Where it is undefined it
        is NaN or infinite, with no warning.
        """
        results: list[Any] = []
        with np.errstate(all="ignore"):
            for operation, value, arguments, finished in self._steps:
                if arguments:
                    results.append(OPERATIONS[operation](*[results[k] for k in arguments]))
                    for k in finished:  # the next step reuses its memory, still in the cache
                        results[k] = None
                else:
                    given = inputs[value] if operation in ("name", "label") else value
                    kind = float if operation in ("name", "number") else object
                    results.append(np.asarray(given, kind))
        return [results[k] for k in self._outputs]


class StagedProgram:
    """A program that is run many times. What does not depend on its `parameters` is done once."""

    def __init__(self, outputs: Iterable[Node], parameters: Iterable[str]) -> None:
        outputs = list(outputs)
        later = {leaf("name", name): leaf("name", name) for name in parameters}
        early: dict[Node, Node] = {}  # each with the input that stands for it later

        def staged(node: Node) -> Node:
            if node in later or node.constant is not None:
                return later.get(node, node)
            return early.setdefault(node, leaf("name", f"\0{len(early)}"))

        for node in in_order(outputs):
            if any(own in later for own in node.arguments):
                later[node] = apply(node.operation, *map(staged, node.arguments))
        self._later = Program([staged(node) for node in outputs])
        self._early, self._names = Program(early), [own.value for own in early.values()]
        self.n_outputs = len(outputs)
        self.moving = [k for k, node in enumerate(outputs) if node in later]  # with the parameters

    def prepare(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the results of the first stage, from all the inputs but the parameters."""
        return dict(zip(self._names, self._early(inputs), strict=True))

    def __call__(self, prepared: dict[str, Any], parameters: dict[str, Any]) -> list[Any]:
        """Return the outputs, as `Program` does."""
        return self._later(prepared | parameters)
