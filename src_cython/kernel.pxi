# The vectorised kernels, from the bottom layer up. Each part uses only those above it.

cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, isfinite, isnan, ldexp, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

import numpy as np

include "common.pxi"
include "compiler.pxi"
include "vector.pxi"
include "dots.pxi"
include "grams.pxi"
include "median.pxi"
include "linalg.pxi"
include "table.pxi"
include "sources.pxi"
include "normalise.pxi"
include "models.pxi"
include "limits.pxi"
include "criteria.pxi"
include "accumulate.pxi"
include "sigmas.pxi"
include "sums.pxi"
include "per_row.pxi"
include "steps.pxi"
include "starts.pxi"
include "resistant.pxi"
include "forms.pxi"
include "robust_rows.pxi"
include "robust_sums.pxi"
include "robust_steps.pxi"
include "matrices.pxi"
include "cells.pxi"
