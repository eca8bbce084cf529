"""Which predictors belong in the law: `candidates` -> `sums` -> `screen` -> `search`."""
