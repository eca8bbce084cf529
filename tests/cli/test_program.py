import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gls
from gls.cli import program
from gls.cli.demo import SLOPE_SPREAD
from gls.cli.parser import build_parser

ROOT = Path(gls.__file__).parents[1]
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "matplotlib", "astropy", "tqdm"]))
from gls.cli import main
sys.exit(main())
"""


def python(*arguments, stdout=subprocess.PIPE):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_the_demo_needs_no_extra():
    done = python("-c", WITHOUT_EXTRAS, "demo")
    assert (done.returncode, done.stderr) == (0, "")
    for part in ("SIMULATED", "645 rows in 7 groups", "Converged", "ITER", "95 % prediction"):
        assert part in done.stdout


def test_the_demos_intervals_hold():
    law, covered = gls.fusion.MARTIN08.exponents, []
    errors = {"x_err": gls.simulate.THRESHOLD_X_ERR, "y_err": gls.simulate.THRESHOLD_Y_ERR}
    for seed in range(40):
        rows = gls.simulate.threshold_database(seed, slope_spread=SLOPE_SPREAD)
        fit = gls.fit(list(law), "PTHR", data=rows, model="loglinear", groups="TOK", **errors)
        ends = fit.conf_int()
        covered += [ends[name][0] < true < ends[name][1] for name, true in law.items()]
    assert sum(covered) >= 0.89 * len(covered)  # three standard errors below 95 %


def test_a_missing_extra_says_what_to_install():
    done = python("-c", WITHOUT_EXTRAS, "fit", __file__, "--y", "y", "--x", "x")
    assert done.returncode == 1
    assert done.stderr.startswith("gls: error: This feature needs pyarrow. Install the 'cli' extra")


def test_the_demos_table_gives_the_demos_fit(run):
    pytest.importorskip("pyarrow")
    demo = run("demo --csv lh.csv").out
    flags = "--model loglinear --groups TOK --err PTHR=15% NE20=6% BT=1.5% S=4%"
    assert run(f"fit lh.csv --y PTHR --x NE20 BT S {flags}").out.partition("Objective")[0] in demo


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
@pytest.mark.parametrize("command", ["config", "--help"])
def test_a_closed_pipe_is_quiet(command, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    done = python("-m", "gls", command, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "gls: interrupted"),
        (MemoryError(), 1, "out of memory"),
        (OSError(28, "No space left on device", "a.csv"), 1, "a.csv: No space left on device."),
        (ZeroDivisionError("oops"), 1, "unexpected ZeroDivisionError: oops"),
    ],
)
def test_whatever_stops_a_command_is_one_line(run, monkeypatch, error, status, message):
    def fail():
        raise error

    monkeypatch.setattr(program, "show_config", fail)
    outcome = run("config")
    assert (outcome.status, outcome.err.count("\n")) == (status, 1)
    assert message in outcome.err


def test_version_config_and_misuse(run):
    assert run("--version") == (0, f"gls {gls.__version__}\n", "")
    assert "kernel:" in run("config").out
    assert run("fit").status == run("fit a --x x --y y --level 95").status == 2


@pytest.mark.parametrize("command", ["", "demo", "fit", "compare", "predict", "reproduce"])
def test_help_has_examples_that_parse(run, command):
    examples = run(f"{command} --help").out.partition("examples:\n")[2].partition("\n\n")[0]
    lines = examples.replace("\\\n", "").splitlines()
    assert len(lines) > 1
    for line in lines:
        if "--help" not in line:
            assert build_parser().parse_args(shlex.split(line)[1:]).command == line.split()[1]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_a_log_that_the_shell_opened_is_continued(tmp_path):
    log, other = tmp_path / "log.txt", tmp_path / "other.txt"
    log.write_text("earlier\n")
    other.write_text("earlier\n")
    script = (
        "import sys; from gls.files import write_atomically as write; print('report'); "
        "write('/dev/stdout', b'a\\n'); write(sys.argv[1], b'b\\n'); print('end'); "
        "own = open(sys.argv[2], 'a'); write(f'/dev/fd/{own.fileno()}', b'c\\n')"
    )
    with log.open("a") as stream:
        assert python("-c", script, log, other, stdout=stream).stderr == ""
    assert (log.read_text(), other.read_text()) == ("earlier\nreport\na\nb\nend\n", "earlier\nc\n")
