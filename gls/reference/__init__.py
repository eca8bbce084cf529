"""The methods in plain Python: for reading, and as the oracle of the compiled path."""

from gls.reference.geodesic import Objective, distance

__all__ = ["Objective", "distance"]
