# The robust method's scatter, from the sums of its equation (see criteria.pxi).

# A device's scatter is drawn to the pooled one by (PRIOR_ROWS / (rows + PRIOR_ROWS))^2: two
# thirds of the way for two rows, and so little for a hundred that unlike devices stay unlike.
cdef double PRIOR_ROWS = 8
# Variance beyond the window, by the kurtosis within it: the gain is 1.4 for a mixture of normals,
# 1.6 for logistic noise, 1.9 for Laplace's and 1.9 to 3.6 for Student's with 8 to 4 degrees.
cdef double TAIL_GAIN = 2.2
cdef double MOST_HIDDEN = 0.45


cdef inline double scatter_slope(
    const Criterion* criterion, const double* record, double rows
) noexcept nogil:
    # The scatter equation's slope is noisy for few rows, so lean on its expected value.
    cdef double expected = criterion.window.slope * record[INFORMATION]
    cdef double slope = (rows * record[CURVATURE] + PRIOR_ROWS * expected) / (rows + PRIOR_ROWS)
    return clip(slope, 0.3 * expected, 2 * expected)


cdef inline double pooling(double rows) noexcept nogil:
    return (PRIOR_ROWS / (rows + PRIOR_ROWS)) * (PRIOR_ROWS / (rows + PRIOR_ROWS))


cdef inline double hidden_by_tails(
    const Window* window, const double* record, double rows
) noexcept nogil:
    # The variance that heavy tails hide from the window, over the variance that it sees. A
    # kurtosis within two of its own errors counts for nothing, and one far beyond them in full.
    cdef double mean = record[SQUARE] / record[KEPT]
    cdef double excess = record[FOURTH] / (record[SQUARE] * mean) - window.kurtosis
    excess = (excess - window.drift * (mean - window.mean)) / window.noise
    if not excess > 2 / sqrt(rows):
        return 0
    return min(TAIL_GAIN * (excess - 4 / (rows * excess)), MOST_HIDDEN)


def allow_for_tails(Sums sums, const unsigned char[::1] settled):
    """Widen the settled scatters by what their tails hide; return whether any changed.

    It is done once. Repeated, a wider window would take near outliers for still heavier tails.
    """
    cdef const double* record
    cdef double rows, hidden, variance, surplus, increase
    cdef bint changed = False
    cdef Py_ssize_t task, g
    for task in range(sums.n_tasks):
        if settled[task]:
            for g in range(sums.n_sigmas(task)):
                record = &sums.records_view[task, g, 0]
                rows = sums.count_rows(task, record[KEPT])
                hidden = hidden_by_tails(&sums.criterion.window, record, rows)
                # At zero scatter, the error bars may already exceed what the window sees.
                surplus = max(-record[SLOPE] / scatter_slope(&sums.criterion, record, rows), 0)
                variance = sqrt(record[KEPT] / record[INFORMATION])
                increase = hidden * (variance - surplus) - surplus
                if increase > 0 and hidden > 0:
                    sums.log_sigmas[task, g] += increase
                    changed = True
    return changed


def scatter_response(Sums sums):
    """Return, for each robust scatter, its equation's slope and its weight in pooling."""
    result = np.zeros((2, sums.n_tasks, sums.log_sigmas.shape[1]))
    cdef double[:, :, ::1] out = result
    cdef const double* record
    cdef double rows, widened
    cdef Py_ssize_t task, g
    for task in range(sums.n_tasks):
        for g in range(sums.n_sigmas(task)):
            record = &sums.records_view[task, g, 0]
            rows = sums.count_rows(task, record[KEPT])
            # A scatter that was widened has the error of the kurtosis too.
            widened = min(hidden_by_tails(&sums.criterion.window, record, rows) / 0.15, 1)
            out[0, task, g] = scatter_slope(&sums.criterion, record, rows) / (1 + 0.7 * widened)
            out[1, task, g] = pooling(rows)
    return result
