# From the user's values to the fitted scale, in place: logs, centring, scaling and variances.

cdef enum:  # a variable's treatment, as in gls.problem.packing
    LOGGED = 1
    CENTRED = 2
    SCALED = 4
    ERROR_OVER_VALUE = 8
    ERROR_TIMES_VALUE = 16
    ERROR_SCALED = 32

cdef enum:
    PROBE = 15  # rows sampled to place a variable


cdef inline void sort_few(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(1, n):  # an insertion network: no branches to mispredict
        for j in range(i, 0, -1):
            values[j - 1], values[j] = min(values[j - 1], values[j]), max(values[j - 1], values[j])


cdef (double, double) place_variable(
    const double* column, Py_ssize_t n, Py_ssize_t treatment
) noexcept nogil:
    # A centre and a scale need only be rough, but must ignore wild values, which would wipe out
    # the other rows' digits. The centre is a data value and the scale a power of two: both exact.
    cdef double probe[PROBE + 1]
    cdef Py_ssize_t i, count = PROBE if n > 32 else 5
    cdef double centre = 0, spread, spacing = <double> n / count
    cdef int exponent
    if n == 0:
        return 0, 1
    fill(probe, 1, PROBE + 1)
    for i in range(count):
        probe[i] = column[<Py_ssize_t> ((i + 0.5) * spacing)]
    if treatment & LOGGED:
        for i in range(padded(count)):
            probe[i] = vector_log(probe[i])
    if treatment & CENTRED:
        sort_few(probe, count)
        centre = probe[count // 2]
    for i in range(count):
        probe[i] = fabs(probe[i] - centre)
    sort_few(probe, count)
    spread = min(probe[3 * count // 4], 30 * probe[count // 2])
    if spread == 0:
        for i in range(n):
            spread = max(spread, fabs(
                (vector_log(column[i]) if treatment & LOGGED else column[i]) - centre))
    if spread == 0:
        spread = fabs(centre)
    frexp(spread, &exponent)
    return centre, ldexp(1, max(exponent, -1000) - 1) if treatment & SCALED else 1.0


def place_variables(
    const double[:, ::1] columns, const Py_ssize_t[::1] edges, const Py_ssize_t[::1] rows,
    const Py_ssize_t[:, ::1] recipe, double[:, ::1] centres, double[:, ::1] scales,
    Py_ssize_t first, Py_ssize_t last,
):
    """Choose each variable's centre and scale in the problems from `first` to `last`."""
    cdef Py_ssize_t k, j
    with nogil:
        for k in range(first, last):
            for j in range(recipe.shape[0]):
                centres[k, j], scales[k, j] = place_variable(
                    &columns[j, edges[k]], rows[k], recipe[j, 0])


cdef inline void normalise_block(
    double* values, double* errors, Py_ssize_t treatment, double centre, double shrink,
    Py_ssize_t strips,
) noexcept nogil:
    cdef Py_ssize_t i, n = strips * LANES
    cdef double error_shrink = shrink if treatment & ERROR_SCALED else 1
    if errors != NULL:
        if treatment & ERROR_OVER_VALUE:
            for i in range(n):
                errors[i] /= values[i]
        elif treatment & ERROR_TIMES_VALUE:
            multiply(errors, errors, values, strips)
        for i in range(n):
            errors[i] = (errors[i] * error_shrink) * (errors[i] * error_shrink)
    if treatment & LOGGED:
        for i in range(n):
            values[i] = (vector_log(values[i]) - centre) * shrink
    else:
        for i in range(n):
            values[i] = (values[i] - centre) * shrink


def normalise(
    double[:, ::1] columns, const Py_ssize_t[::1] edges, const Py_ssize_t[:, ::1] recipe,
    const double[:, ::1] centres, const double[:, ::1] scales, Py_ssize_t first, Py_ssize_t last,
):
    """Put the strips from `first` to `last` on the fitted scale, and square their errors.

    `recipe` holds each variable's treatment and the column of its errors, or -1.
    """
    cdef Py_ssize_t k, j, end, slot = first * LANES
    with nogil:
        k = interval_of(&edges[0], 0, edges.shape[0], slot)
        while slot < last * LANES:
            while edges[k + 1] <= slot:
                k += 1
            end = min(slot + 8 * BLOCK, edges[k + 1], last * LANES)
            for j in range(recipe.shape[0]):
                normalise_block(
                    &columns[j, slot], &columns[recipe[j, 1], slot] if recipe[j, 1] >= 0 else NULL,
                    recipe[j, 0], centres[k, j], 1 / scales[k, j], (end - slot) // LANES)
            slot = end
