"""For `diagnostics`, until it imports this from gls.solver.passes."""

from gls.solver.passes import CHUNK

__all__ = ["CHUNK"]
