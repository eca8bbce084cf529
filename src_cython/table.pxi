# A gls.problem.table.Table as plain pointers; that module describes the layout.

cdef enum Link:  # gls.models.interface.Link
    IDENTITY
    EXPONENTIAL
    SUPPLIED

cdef struct Term:  # the covariance of two errors; variable 0 is y, and j >= 1 is predictor j
    Py_ssize_t first
    Py_ssize_t second
    Py_ssize_t column  # -1 when constant within each segment

cdef struct Data:
    Link link
    bint y_error_is_relative
    Py_ssize_t p  # parameters
    Py_ssize_t m  # predictors
    Py_ssize_t n_columns
    Py_ssize_t stride
    const double* columns
    const double* y
    const double* weights  # NULL when unweighted
    const double* sides  # of the limits on y; NULL when there are none
    const Py_ssize_t* starts
    const Py_ssize_t* sizes
    const Py_ssize_t* segments
    Py_ssize_t n_terms
    const Term* terms
    const double* levels
    const double* totals  # for each problem: the sum of its weights, and the weight of one row
    Limits limits  # those of problem 0


cdef Data read_table(table) except *:
    # The pointers stay valid while the table lives.
    cdef const double[:, ::1] columns = table.columns, levels = table.levels, totals = table.totals
    cdef const Py_ssize_t[::1] starts = table.starts, sizes = table.sizes
    cdef const Py_ssize_t[::1] segments = table.segments
    cdef const Py_ssize_t[:, ::1] terms = table.terms
    cdef const double[:, :, ::1] block
    cdef const double[:, ::1] intercept_rows
    cdef Data data
    data.link, data.y_error_is_relative = table.formula.link, table.y_error_is_relative
    data.p, data.m = table.n_parameters, table.n_predictors
    data.columns, data.n_columns, data.stride = &columns[0, 0], columns.shape[0], columns.shape[1]
    data.y = &columns[data.m, 0]
    data.weights = &columns[data.m + 1, 0] if table.weighted else NULL
    data.sides = &columns[data.n_columns - 1, 0] if table.has_limits else NULL
    data.starts, data.sizes, data.segments = &starts[0], &sizes[0], &segments[0]
    data.n_terms, data.terms = terms.shape[0], <const Term*> &terms[0, 0]
    data.levels, data.totals = &levels[0, 0], &totals[0, 0]
    data.limits = Limits(0, NULL, NULL, NULL, NULL)
    if table.equalities is not None:
        block = table.equalities
        data.limits.count, data.limits.equalities = block.shape[1], &block[0, 0, 0]
    if table.bounds is not None:
        block = table.bounds
        data.limits.lower, data.limits.upper = &block[0, 0, 0], &block[0, 1, 0]
        intercept_rows = table.intercept_rows
        data.limits.intercept_row = &intercept_rows[0, 0]
    return data


cdef inline Limits limits_of(const Data* data, Py_ssize_t problem) noexcept nogil:
    cdef Limits limits = data.limits
    if limits.count:
        limits.equalities += problem * limits.count * (data.p + 1)
    if limits.lower != NULL:
        limits.lower += problem * 2 * data.p
        limits.upper += problem * 2 * data.p
        limits.intercept_row += problem * data.p
    return limits


cdef inline Py_ssize_t segment_end(const Data* data, Py_ssize_t segment) noexcept nogil:
    return data.starts[segment] + padded(data.sizes[segment])


cdef inline Py_ssize_t interval_of(
    const Py_ssize_t* edges, Py_ssize_t low, Py_ssize_t high, Py_ssize_t position
) noexcept nogil:
    # The last index in [low, high) whose edge is at or before the position.
    cdef Py_ssize_t middle
    while high - low > 1:
        middle = (low + high) // 2
        if edges[middle] <= position:
            low = middle
        else:
            high = middle
    return low


cdef inline const double* weights_at(
    const Data* data, Py_ssize_t segment, Py_ssize_t slot
) noexcept nogil:
    if data.weights != NULL:
        return data.weights + slot
    return ONES + max(BLOCK - (data.starts[segment] + data.sizes[segment] - slot), 0)
