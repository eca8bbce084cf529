# The modelled distribution of a block of rows: its mean, and its variance by error propagation.
#
# With eta = theta . (1, x), the mean is eta, exp(eta), or supplied by a user's function, and
#
#     v = sigma_y^2 + gain^2 sum_c a_c(theta) Z_c,     gain = d mean / d eta.
#
# The a_c are products of slopes and the Z_c are columns of error covariances. All the errors
# that are constant in a segment share basis column 0, which is ones, so they cost no row work.

cdef enum Kind:  # gls.solver.criterion.Kind
    RAO
    DIVERGENCE
    LIKELIHOOD
    MAHALANOBIS
    SQUARES
    BISQUARE

cdef enum Form:  # gls.solver.criterion.Form
    CONSTANT
    RELATIVE
    PROPORTIONAL

cdef struct Criterion:  # gls.solver.criterion.Criterion
    Kind kind
    Form form
    bint one_sigma
    bint reweights
    double location_metric
    double scale_metric
    double cutoff

cdef struct Block:  # one struct, so the compiler can see that the arrays do not overlap
    double mean[BLOCK]
    double residual[BLOCK]
    double variance[BLOCK]
    double from_x[BLOCK]  # the share of the variance that is quadratic in the gain
    double from_xy[BLOCK]  # the share that is linear in it: correlations with y
    double y_unit[BLOCK]  # what the error on y is relative to
    double a[BLOCK]  # q = a residual^2 + b; criteria.pxi has the notation
    double b[BLOCK]
    double b1[BLOCK]
    double b2[BLOCK]
    double half_precision[BLOCK]
    double q[BLOCK]
    double loss[BLOCK]
    double loss1[BLOCK]
    double loss2[BLOCK]
    double d_eta[BLOCK]  # weighted derivatives in eta, the variance v and the log sigma t
    double d_v[BLOCK]
    double d_t[BLOCK]
    double d_eta_eta[BLOCK]
    double d_eta_v[BLOCK]
    double d_eta_t[BLOCK]
    double d_v_v[BLOCK]
    double d_v_t[BLOCK]
    double d_t_t[BLOCK]
    double spare[BLOCK]

cdef struct Model:
    const Data* data
    const Criterion* criterion
    Block* block
    const double* theta
    const double* supplied  # rows: mean, variance from x, d mean / d theta, d variance / d theta
    Py_ssize_t origin  # the slot of column 0 of `supplied`
    Py_ssize_t supplied_stride
    bint propagates  # false for the criteria that ignore error bars
    bint uniform  # every row of a segment has the same variance
    Py_ssize_t n_bases
    Py_ssize_t n_plain  # the bases after these are correlations with y
    Py_ssize_t* basis_of  # for each term
    double* coefficients  # a_c
    double* slopes  # d a_c / d theta
    const double** columns  # the block's d eta / d theta, then its Z_c
    double* mixed  # room for the Z_c of correlations with y
    const double* weights
    double sigma  # exp(t)
    Py_ssize_t ahead  # the next slot to prefetch
    Py_ssize_t ahead_end


cdef Model new_model(
    Scratch scratch, const Data* data, const Criterion* criterion, bint propagates
) except *:
    cdef Model model
    cdef Py_ssize_t k, p = data.p
    cdef bint built_in = data.link != SUPPLIED
    model.data, model.criterion, model.propagates = data, criterion, propagates
    model.supplied, model.ahead, model.ahead_end = NULL, 0, 0
    model.block = <Block*> scratch.take(sizeof(Block))
    model.basis_of = <Py_ssize_t*> scratch.take(data.n_terms * sizeof(Py_ssize_t))
    model.n_bases = 1 if built_in else p
    if built_in:
        for k in range(1, data.n_terms):
            model.basis_of[k] = 0
            if data.terms[k].second != 0 and data.terms[k].column >= 0:
                model.basis_of[k] = model.n_bases
                model.n_bases += 1
    model.n_plain = model.n_bases
    if built_in:
        for k in range(1, data.n_terms):
            if data.terms[k].second == 0:
                model.basis_of[k] = model.n_bases
                model.n_bases += 1
    model.uniform = not propagates or (
        data.link == IDENTITY and model.n_bases == 1 and data.terms[0].column < 0
        and not data.y_error_is_relative and criterion.form != RELATIVE)
    model.coefficients = scratch.doubles(model.n_bases * (p + 1))
    model.slopes = model.coefficients + model.n_bases
    model.columns = scratch.pointers(p + model.n_bases)
    model.mixed = scratch.doubles((model.n_bases - model.n_plain) * BLOCK)
    if not propagates:
        model.n_bases = model.n_plain = 0
    return model


cdef inline double term_factor(
    const Data* data, Py_ssize_t segment, Py_ssize_t k
) noexcept nogil:
    # Term k adds factor * theta[first] * theta[second] to its a_c, where y's "slope" is 1.
    cdef Term term = data.terms[k]
    cdef double level = data.levels[segment * data.n_terms + k] if term.column < 0 else 1
    return level * (1 if term.first == term.second else -2 if term.second == 0 else 2)


cdef void enter_segment(Model* model, Py_ssize_t segment) noexcept nogil:
    # Find the a_c and their gradients.
    cdef const Data* data = model.data
    cdef Py_ssize_t k, c, first, second, p = data.p
    cdef double factor, partner
    if not model.propagates:
        return
    fill(model.coefficients, 0, model.n_bases * (p + 1))
    if data.link == SUPPLIED:
        for c in range(p):
            model.slopes[c * p + c] = 1
        return
    for k in range(1, data.n_terms):
        c, first, second = model.basis_of[k], data.terms[k].first, data.terms[k].second
        factor = term_factor(data, segment, k)
        partner = model.theta[second] if second else 1
        model.coefficients[c] += factor * model.theta[first] * partner
        model.slopes[c * p + first] += factor * partner
        if second:
            model.slopes[c * p + second] += factor * model.theta[first]


cdef inline void fetch_ahead(Model* model) noexcept nogil:
    # A block's loads all come first, so memory would idle while it is worked on. Each stage of
    # that work asks for a little of the next block; asking for all of it at once would stall.
    cdef const Data* data = model.data
    cdef Py_ssize_t j, slot = model.ahead
    model.ahead = min(slot + 3 * LANES, model.ahead_end)
    while slot < model.ahead:
        for j in range(data.n_columns):
            PREFETCH(data.columns, j * data.stride + slot, False)
        slot += LANES


cdef inline void load_mean(Model* model, Py_ssize_t slot, Py_ssize_t strips) noexcept nogil:
    cdef const Data* data = model.data
    cdef Block* block = model.block
    cdef const double* y = data.y + slot
    cdef const double* supplied
    cdef Py_ssize_t i, j
    if data.link == SUPPLIED:
        supplied = model.supplied + (slot - model.origin)
        memcpy(block.mean, supplied, strips * LANES * sizeof(double))
        for j in range(data.p + model.n_bases):
            model.columns[j] = supplied + (2 + j) * model.supplied_stride
    else:
        model.columns[0] = ONES
        for j in range(data.m):
            model.columns[j + 1] = data.columns + j * data.stride + slot
        combine(block.mean, model.theta, model.columns, data.p, strips)
        if data.link == EXPONENTIAL:
            for i in range(strips * LANES):
                block.mean[i] = vector_exp(block.mean[i])
    for i in range(strips * LANES):
        block.residual[i] = y[i] - block.mean[i]


cdef inline void propagate_x_errors(
    Model* model, Py_ssize_t slot, Py_ssize_t strips
) noexcept nogil:
    cdef const Data* data = model.data
    cdef Block* block = model.block
    cdef const double** bases = model.columns + data.p
    cdef const double* covariance
    cdef double* mixed
    cdef Py_ssize_t i, k, c, n = strips * LANES
    bases[0] = ONES
    fill(block.from_xy, 0, n)
    for k in range(1, data.n_terms):
        c = model.basis_of[k]
        covariance = ONES
        if data.terms[k].column >= 0:
            covariance = data.columns + data.terms[k].column * data.stride + slot
        bases[c] = covariance
        if c >= model.n_plain:
            bases[c] = mixed = model.mixed + (c - model.n_plain) * BLOCK
            for i in range(n):
                mixed[i] = covariance[i] * (block.y_unit[i] if data.y_error_is_relative else 1)
            if data.link == EXPONENTIAL:
                for i in range(n):
                    mixed[i] /= block.mean[i]
            add_multiple(block.from_xy, model.coefficients[c], mixed, n)
    combine(block.from_x, model.coefficients, bases, model.n_plain, strips)
    if data.link == EXPONENTIAL:
        for i in range(n):
            block.from_x[i] *= block.mean[i] * block.mean[i]
            block.from_xy[i] *= block.mean[i] * block.mean[i]


cdef inline void load_variance(
    Model* model, Py_ssize_t segment, Py_ssize_t slot, Py_ssize_t strips
) noexcept nogil:
    # The variance that the error bars explain.
    cdef const Data* data = model.data
    cdef Block* block = model.block
    cdef Py_ssize_t i, n = strips * LANES
    cdef const double* measured = ONES
    cdef const double* y = data.y + slot
    cdef double level = data.levels[segment * data.n_terms]
    if data.terms[0].column >= 0:
        measured, level = data.columns + data.terms[0].column * data.stride + slot, 1
    for i in range(n):
        block.variance[i] = level * measured[i]
    if data.y_error_is_relative:
        for i in range(n):
            block.y_unit[i] = fabs(y[i])
            block.variance[i] *= y[i] * y[i]
    if data.link == SUPPLIED:
        add_multiple(
            block.variance, 1, model.supplied + model.supplied_stride + (slot - model.origin), n)
    else:
        propagate_x_errors(model, slot, strips)
        for i in range(n):
            block.variance[i] += block.from_x[i] + block.from_xy[i]


cdef inline void chain_exponential(Model* model, bint second, Py_ssize_t strips) noexcept nogil:
    # Turn derivatives in (mean, v) into those in (eta, sum a_c Z_c), for mean = exp(eta).
    cdef Block* block = model.block
    cdef Py_ssize_t i
    cdef double mean, square, v_eta, d_mean, d_v, d_mean_v
    cdef double live = not model.criterion.reweights  # reweighting omits the mean's curvature
    if not model.propagates:
        fill(block.from_x, 0, strips * LANES)
        fill(block.from_xy, 0, strips * LANES)
    if second:
        for i in range(strips * LANES):
            mean, d_mean, d_v = block.mean[i], block.d_eta[i], block.d_v[i]
            square, d_mean_v = mean * mean, block.d_eta_v[i]
            v_eta = live * (2 * block.from_x[i] + block.from_xy[i])
            block.d_eta_eta[i] = (
                block.d_eta_eta[i] * square + (2 * d_mean_v * mean + block.d_v_v[i] * v_eta) * v_eta
                + live * (d_mean * mean + d_v * (4 * block.from_x[i] + block.from_xy[i])))
            block.d_eta_v[i] = (d_mean_v * mean + block.d_v_v[i] * v_eta + live * 2 * d_v) * square
            block.d_eta_t[i] = block.d_eta_t[i] * mean + block.d_v_t[i] * v_eta
            block.d_v_v[i] = block.d_v_v[i] * square * square
            block.d_v_t[i] *= square
    for i in range(strips * LANES):
        mean = block.mean[i]
        v_eta = live * (2 * block.from_x[i] + block.from_xy[i])
        block.d_eta[i] = block.d_eta[i] * mean + block.d_v[i] * v_eta
        block.d_v[i] *= mean * mean
