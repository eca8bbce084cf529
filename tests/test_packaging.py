import ast
import importlib
import inspect
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
from pathlib import Path

import pytest
import setuptools
import yaml

import gls
from gls import _kernels

ROOT = Path(__file__).parents[1]
BUILT = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "*.pyd", "__pycache__")


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_importing_loads_numpy_alone():
    code = "import sys, numpy; old = set(sys.modules); import gls; print(*set(sys.modules) - old)"
    loaded = {name.partition(".")[0] for name in python("-c", code, check=True).stdout.split()}
    others = loaded - sys.stdlib_module_names - {"numpy"}
    assert {name for name in others if "cython" not in name} == {"gls"}


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    shutil.copytree(ROOT / "gls", tmp_path / "gls", ignore=BUILT)
    # Without site, an editable install cannot supply the kernels; without NumPy, as in a new clone.
    for path in (sysconfig.get_path("platlib"), ""):
        run = python("-S", "-c", "import gls", cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})
        assert "gls is not built" in run.stderr.splitlines()[-1]
        assert "pip install -e ." in run.stderr


def test_the_requirements_are_numpy_and_scipy():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert [entry.partition(">")[0] for entry in project["dependencies"]] == ["numpy", "scipy"]


def test_the_citation_and_the_changelog_have_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert citation["version"] == gls.__version__
    assert f"## {gls.__version__}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_the_sdist_holds_every_source_and_nothing_generated(tmp_path):
    copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=BUILT)
    folders = ("gls", "src_cython", "tests", "docs")
    sources = {path for name in folders for path in (copy / name).rglob("*") if path.is_file()}
    sources |= {copy / name for name in ("setup.py", "LICENSE", "CITATION.cff", "CHANGELOG.md")}
    python("-m", "build", "--sdist", "--no-isolation", "-x", cwd=copy, check=True)
    with tarfile.open(next(copy.glob("dist/*.tar.gz"))) as sdist:
        held = {copy / name.partition("/")[2] for name in sdist.getnames()}
    assert sources - held == set()
    assert [path for path in held if path.suffix in (".c", ".so", ".pyc")] == []


@pytest.fixture
def flags_for(monkeypatch):
    """Return the compiler flags that setup.py gives each extension on a platform."""

    def flags_for(platform, archflags=""):
        found = {}
        monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
        monkeypatch.setattr(sysconfig, "get_config_var", lambda name: "")
        monkeypatch.setattr(setuptools, "setup", lambda **options: found.update(options))
        monkeypatch.setenv("ARCHFLAGS", archflags)
        runpy.run_path(ROOT / "setup.py", run_name="__main__")
        return {e.name.rpartition(".")[2]: e.extra_compile_args for e in found["ext_modules"]}

    return flags_for


@pytest.mark.parametrize(
    ("platform", "archflags", "avx2"),
    [
        ("linux-x86_64", "", ["-mavx2", "-mfma"]),
        ("linux-aarch64", "", None),
        ("linux-ppc64le", "", None),
        ("macosx-11.0-arm64", "", None),
        ("macosx-10.9-x86_64", "-arch arm64", None),
        ("macosx-11.0-arm64", "-arch x86_64", ["-mavx2", "-mfma"]),
        (
            "macosx-10.9-universal2",
            "-arch arm64 -arch x86_64",
            ["-Xarch_x86_64", "-mavx2", "-Xarch_x86_64", "-mfma"],
        ),
        ("win-amd64", "", ["/arch:AVX2"]),
        ("win-arm64", "", None),
    ],
)
def test_x86_flags_reach_x86_builds_only(flags_for, platform, archflags, avx2):
    flags = flags_for(platform, archflags)
    assert set(flags) == {"rows", "baseline"} | ({"avx2", "avx512"} if avx2 else set())
    assert not [flag for flag in flags["baseline"] + flags["rows"] if flag.startswith(("-m", "/a"))]
    assert {flag[0] for flag in flags["baseline"]} == {"/" if "win" in platform else "-"}
    if avx2:
        assert flags["avx2"] == flags["baseline"] + avx2


@pytest.mark.parametrize("name", ["rows", "baseline"])
def test_the_stubs_match_the_extensions(name):
    def declared(body):
        found = {}
        for node in body:
            if isinstance(node, ast.ClassDef):
                found[node.name] = declared(node.body)
            elif isinstance(node, ast.FunctionDef) and node.name[0] != "_":
                found[node.name] = None if node.decorator_list else [a.arg for a in node.args.args]
        return found

    def compiled(owner):
        found = {}
        for key, value in vars(owner).items():
            if key[0] == "_" or inspect.ismodule(value):
                continue
            if inspect.isclass(value):
                found[key] = compiled(value)
            else:
                found[key] = list(inspect.signature(value).parameters) if callable(value) else None
        return found

    stub = ast.parse(Path(_kernels.__file__).with_name(f"{name}.pyi").read_text("utf-8"))
    assert declared(stub.body) == compiled(importlib.import_module(f"gls._kernels.{name}"))


def test_a_build_stays_within_the_largest_pool_that_windows_allows(monkeypatch):
    asked = {}
    monkeypatch.setattr(os, "process_cpu_count", lambda: 128)
    monkeypatch.setattr("Cython.Build.cythonize", lambda _, **options: asked.update(options) or [])
    command = runpy.run_path(ROOT / "setup.py")["BuildKernels"](setuptools.Distribution())
    command.extensions = []
    command.build_extensions()
    assert asked["nthreads"] == 61


# Bits of CPUID, from Intel's manual: ECX of leaf 1, and EBX of leaf 7.
LEAF_1 = {"FMA": 12, "OSXSAVE": 27, "AVX": 28}
LEAF_7 = {"BMI1": 3, "AVX2": 5, "BMI2": 8, "F": 16, "DQ": 17, "CD": 28, "BW": 30, "VL": 31}
PROCESSOR = """
#include <stdio.h>
static unsigned ecx, ebx, saved;
static void __cpuidex(int* out, int leaf, int part) { out[0] = 7; out[1] = ebx; out[2] = ecx; }
static unsigned _xgetbv(int which) { return saved; }
"""
ASKING = """
int main(void) {
    while (scanf("%u %u %u", &ecx, &ebx, &saved) == 3) printf("%d%d ", HAS_AVX2, HAS_AVX512);
}
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_check_for_msvc_needs_every_extension_that_arch_may_use(tmp_path):
    check = (ROOT / "src_cython/rows.pyx").read_text().split('"""')[3].replace("\\\\", "\\")
    (tmp_path / "intrin.h").write_text(PROCESSOR)
    (tmp_path / "check.c").write_text(f"#undef __GNUC__\n{check}{ASKING}")
    flags = ["-D_M_X64", "-I.", "-include", "stdio.h"]
    subprocess.run(["cc", *flags, "check.c", "-o", "check"], cwd=tmp_path, check=True)

    def processor(lacking=None, saved=0xE7):
        ecx, ebx = (sum(1 << own[k] for k in own if k != lacking) for own in (LEAF_1, LEAF_7))
        return f"{ecx} {ebx} {saved}"

    expected = {processor(): "11", processor(saved=0x07): "10", processor(saved=0x03): "00"}
    expected |= {processor(name): "00" for name in (*LEAF_1, "BMI1", "AVX2", "BMI2")}
    expected |= {processor(name): "10" for name in ("F", "DQ", "CD", "BW", "VL")}
    found = subprocess.check_output(tmp_path / "check", input=" ".join(expected), text=True)
    assert found.split() == list(expected.values())
