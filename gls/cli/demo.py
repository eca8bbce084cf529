"""``gls demo``."""

from argparse import Namespace

from gls import fitting, fusion, simulate
from gls.cli import output, reports
from gls.files import write_atomically
from gls.presentation import text

SLOPE_SPREAD = 0.15  # about what the confinement database shows


def demo(options: Namespace) -> bool:
    """Fit a simulated threshold database, and predict ITER beside the true law."""
    output.check_outputs({"--csv": options.csv}, [])
    table = simulate.threshold_database(options.seed, slope_spread=SLOPE_SPREAD)
    law = fusion.MARTIN08
    point = fusion.ITER_THRESHOLD
    if options.csv:
        write_atomically(options.csv, output.to_csv(table.items()))
    result = fitting.fit(
        list(law.exponents),
        "PTHR",
        data=table,
        model="loglinear",
        x_err=simulate.THRESHOLD_X_ERR,
        y_err=simulate.THRESHOLD_Y_ERR,
        groups="TOK",
    )
    terms = "".join(f" * {name}^{exponent}" for name, exponent in law.exponents.items())
    prediction = reports.prediction(result, point, 0.95, name="ITER")
    parts = [
        "SIMULATED L-H threshold powers (MW) from invented tokamaks. Each has an offset "
        "and exponents of its own."
        f"\nThe true law is Martin's of 2008: PTHR = {law.prefactor}{terms}",
        result.summary(),
        text.render(prediction),
        f"The true law gives {law.predict(point):.1f} MW. For your own table, see gls fit --help.",
    ]
    print("\n\n".join(parts))
    return result.converged
