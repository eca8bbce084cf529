import shutil
import subprocess

import numpy as np
import pytest

import gls
from gls.presentation.notation import COMMANDS
from tests.findings import with_effects

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def typeset(folder, results, preamble=""):
    body = "\n".join(result.to_latex() for result in results)
    source = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "report.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]
    return run.stdout


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_names_are_typeset_as_typed(tmp_path, results, name):
    typeset(tmp_path, results.values())
    if subprocess.run(["kpsewhich", "lmodern.sty"], capture_output=True).returncode:
        pytest.skip("reading the PDF back needs the Latin Modern fonts")
    # The default fonts draw an underscore as a rule, which cannot be read back.
    typeset(tmp_path, [results["fit"]], r"\usepackage[T1]{fontenc}\usepackage{lmodern}")
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert text.count(name) == 2  # in the law and in the table


def test_every_kind_of_law_and_number_compiles_within_the_page(tmp_path, threshold):
    x = np.arange(1.0, 9)
    y = 2 * x + np.sin(x)
    results = [
        gls.compare(**threshold),
        gls.fit(**threshold).leave_one_out(),
        gls.fit({"τ_Ω m⁻³ M☉ λé": x}, y * 1e-20, y_err="10%", model="power"),
        gls.fit(x, y * 1e20, y_err=1e20, model=lambda x, a_1: a_1 * x, start={"a_1": 1e20}),
        gls.fit([1, 2], [3, 1], y_err=1),
        with_effects(gls.fit(**threshold, method="ols")).labelled({"S": "a^2"}, {"S": "m^-12"}),
        *(gls.fit(x, y, method="ols").labelled({"x": rf"\{c}{{a}}{{b}}"}) for c in COMMANDS),
    ]
    assert "Overfull" not in typeset(tmp_path, results)
