"""Iterations over a batch of tasks. They know sums and steps, and nothing of methods."""
