"""The default method: errors on every variable, scatter, outliers, and groups that differ.

docs/method.md has the formulas, and gls.reference.robust the same in plain Python. In reading
order:

- the equations: `weighting`, `limits`, `rows`, `scatter`, `one_law`, `cells`, `reliability` and
  `group_effects`;
- their solution: `remote_rows`, `starts`, `curves` and `search`;
- its errors: `row_errors`, `group_errors`, `limit_errors` and `own_lines`;
- and `estimator`, which joins them.
"""
