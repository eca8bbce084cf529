"""Every example runs: the docstrings', and the python blocks and `gls` commands of each page."""

import doctest
import importlib
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gls

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = ["gls"] + [
    module.name
    for module in pkgutil.walk_packages(gls.__path__, "gls.")
    if not module.name.startswith("gls._kernels.") and not module.name.endswith("__main__")
]
DATA_FILES = (
    "DB5.csv",
    "HDB5_STD5.csv",
    "BHcompilation_updated.csv",
    "gasrichdatatable.txt",
    "BTFR_Lelli2019.mrt",
    "RAR.mrt",
    "Hogg.txt",
    "starsCYG.csv",
    "hbk.csv",
    "pearson_york.csv",
    "nist/",
)
BLOCK = re.compile(r"^( *)```(python|sh)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)

# Commands run in the page's own process, which then imports pandas and Matplotlib only once.
COMMAND = "assert __import__('gls.cli').cli.main({}) == 0"


def script_of(page):
    """Return a page's examples as one program, each on the line that it has in the page."""
    program = [""] * (page.count("\n") + 1)
    for block in BLOCK.finditer(page):
        indent, language, code = block.groups()
        first = page.count("\n", 0, block.start(3))
        lines = [line.removeprefix(indent) for line in code.splitlines()]
        if language == "python":
            program[first : first + len(lines)] = lines
            continue
        code = "\n".join(lines)
        for command in re.finditer(r"^gls (?:.*\\\n)*.*", code, re.MULTILINE):
            call = COMMAND.format(shlex.split(command[0].replace("\\\n", " "))[1:])
            program[first + code.count("\n", 0, command.start())] = call
    return "\n".join(program)


def run(script, folder):
    (folder / "page.py").write_text(script, "utf-8")
    settings = {"MPLBACKEND": "Agg", "PYTHONPATH": str(Path(gls.__file__).parents[1])}
    return subprocess.run(
        [sys.executable, "page.py"],
        cwd=folder,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if script_of(page.read_text("utf-8")).strip()],
    ids=lambda p: p.name,
)
def test_a_page_runs(page, tmp_path):
    script, data = script_of(page.read_text("utf-8")), os.environ.get("GLS_DATA")
    if data:
        shutil.copytree(data, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    elif named := [name for name in DATA_FILES if name in script]:
        pytest.skip(f"{page.name} reads {', '.join(named)}; set GLS_DATA to their folder")
    done = run(script, tmp_path)
    assert done.returncode == 0, f"Line numbers are those of {page.name}.\n{done.stderr}"


@pytest.mark.parametrize(
    ("page", "line"),
    [
        ("```python\na = 0\n```\n```text\n)\n```\n- item\n  ```python\n  1 / a\n  ```\n", 9),
        ("```sh\nfalse\ngls fit \\\n  --no-such-option\n```\n", 3),
    ],
)
def test_a_broken_example_fails_at_its_line(page, line, tmp_path):
    done = run(script_of(page), tmp_path)
    assert done.returncode != 0
    assert f'page.py", line {line},' in done.stderr


def anchors_of(page):
    """Return the anchor of each heading, as GitHub makes it."""
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_local_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


DOCSTRINGS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name), extraglobs={"gls": gls})
    if test.examples
]


@pytest.mark.parametrize("test", DOCSTRINGS, ids=lambda test: test.name)
def test_a_docstring_is_right(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(verbose=False, optionflags=flags).run(test).failed == 0
