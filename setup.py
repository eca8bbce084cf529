"""Build the extensions: one kernel source, compiled once for each instruction set."""

import os
import re
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PLATFORM = sysconfig.get_platform()  # of the target, in a cross build
# Apple's compiler builds once for each -arch, whatever the machine: twice for universal2.
ARCHFLAGS = os.environ.get("ARCHFLAGS") or sysconfig.get_config_var("CFLAGS") or ""
APPLE_TARGETS = set(re.findall(r"-arch\s+(\S+)", ARCHFLAGS)) if "macosx" in PLATFORM else set()
# GLS_CHECKED=1 builds with bounds checks and the address and undefined-behaviour sanitizers.
CHECKED = os.environ.get("GLS_CHECKED") == "1"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g"] if CHECKED else []
MOST_PROCESSES = 61  # a larger process pool is an error on Windows

if PLATFORM.startswith("win"):
    OPTIMISE = ["/O2"]
    X86 = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # Never -ffast-math, which breaks NaN checks, or -march=native, which breaks other machines.
    OPTIMISE = ["-O1" if CHECKED else "-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
    OPTIMISE += ["-fno-wrapv"]  # Python's own -fwrapv hides from the compiler how loops index
    X86 = {
        "avx2": ["-mavx2", "-mfma"],
        "avx512": ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma", "-mprefer-vector-width=512"],
    }

if not re.search("x86_64|amd64", " ".join(APPLE_TARGETS) or PLATFORM):
    X86 = {}
elif len(APPLE_TARGETS) > 1:  # the Arm half must not see x86 flags, and never loads these builds
    X86 = {name: [word for flag in X86[name] for word in ("-Xarch_x86_64", flag)] for name in X86}


class BuildKernels(build_ext):
    """Translates and compiles on every core. An sdist or the metadata needs neither."""

    def build_extensions(self) -> None:
        """Turn the Cython sources into C, then build them."""
        from Cython.Build import cythonize

        self.parallel = min(self.parallel or os.process_cpu_count() or 1, MOST_PROCESSES)
        translated = cythonize(
            self.extensions,
            nthreads=self.parallel,
            build_dir="build/checked" if CHECKED else "build/cython",
            compiler_directives={
                "language_level": 3,
                "boundscheck": CHECKED,
                "initializedcheck": CHECKED,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "show_performance_hints": not CHECKED,
            },
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
        super().build_extensions()


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        cmdclass={"build_ext": BuildKernels},
        ext_modules=[
            Extension(
                f"gls._kernels.{name}",
                [f"src_cython/{name}.pyx"],
                depends=sorted(path.as_posix() for path in Path("src_cython").glob("*.pxi")),
                extra_compile_args=OPTIMISE + flags + SANITIZE,
                extra_link_args=SANITIZE,
            )
            for name, flags in {**X86, "baseline": [], "rows": []}.items()  # the slowest first
        ],
    )
