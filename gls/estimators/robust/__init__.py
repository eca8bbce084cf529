"""The default method: errors on every variable, scatter, outliers, and groups that differ.

docs/method.md has the formulas, and gls.reference.robust the same in plain Python. In reading
order: `weighting`, `rows`, `scatter`, `one_law`, `reliability`, `group_effects`, `remote_rows`,
`search`, `covariance` and `estimator`.
"""
