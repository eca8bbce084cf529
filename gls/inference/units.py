"""For `diagnostics.influence`, which `Solution.influence` replaces."""

from gls.problem.clustering import group_clustering as group_units

__all__ = ["group_units"]
