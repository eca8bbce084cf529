"""Bookkeeping of rows, which no instruction set speeds up: labels, layout and resampling."""

from cpython.dict cimport PyDict_GetItem
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

import numpy as np

include "common.pxi"
include "labels.pxi"
include "layout.pxi"
include "resampling.pxi"

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
      #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      #define HAS_AVX512 (__builtin_cpu_supports("avx512f") \\
          && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    #elif defined(_M_X64)
      /* /arch lets MSVC use every extension of that generation, so all must be there. */
      #include <intrin.h>
      static int has_features(unsigned leaf_7, unsigned saved_registers) {
          const unsigned leaf_1 = 1u << 12 | 1u << 27 | 1u << 28;  /* FMA, OSXSAVE, AVX */
          int found[4];  /* EAX, EBX, ECX, EDX */
          __cpuidex(found, 0, 0);
          if (found[0] < 7) return 0;
          __cpuidex(found, 1, 0);
          if ((found[2] & leaf_1) != leaf_1) return 0;
          if ((_xgetbv(0) & saved_registers) != saved_registers) return 0;
          __cpuidex(found, 7, 0);
          return (found[1] & leaf_7) == leaf_7;
      }
      #define AVX2_BITS (1u << 3 | 1u << 5 | 1u << 8)  /* BMI1, AVX2, BMI2 */
      /* F, DQ, CD, BW, VL */
      #define AVX512_BITS (1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31)
      /* The system must save XMM and YMM; for AVX-512, also the masks and ZMM. */
      #define HAS_AVX2 has_features(AVX2_BITS, 0x06)
      #define HAS_AVX512 has_features(AVX2_BITS | AVX512_BITS, 0xE6)
    #else
      #define HAS_AVX2 0
      #define HAS_AVX512 0
    #endif
    """
    bint HAS_AVX2
    bint HAS_AVX512


def instruction_sets():
    """Return the kernel builds that this processor can run, fastest last."""
    return ["baseline"] + ["avx2"] * (HAS_AVX2 != 0) + ["avx512"] * (HAS_AVX512 != 0)
