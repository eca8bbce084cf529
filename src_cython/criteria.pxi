# What is summed over the rows, and its derivatives in the mean, the variance v and the log sigma t.
#
# With l = log sigma_mod and u = log(sigma_obs / sigma_mod), every criterion is loss(q), where
#
#     q = a residual^2 + b(u),     a proportional to exp(-in_l l - in_t t),
#
# so one chain rule serves them all. b1 and b2 are the derivatives of b; loss1 and loss2 those of
# the loss. For the Rao distance, loss = 4 scale_metric asinh^2(sqrt q).

cdef struct Powers:
    double in_l
    double in_t
    double u_l  # d u / d l
    double log_term  # the likelihood adds this multiple of l

# The closed form of the Rao loss's curvature cancels as 1e-16 / q; below this q, its series is good
# to 1e-12.
cdef double SERIES_LIMIT = 1e-4
cdef double TINY = 1e-300  # keeps q off zero, where the Rao derivatives read 0 / 0


cdef inline Powers powers_of(const Criterion* criterion) noexcept nogil:
    cdef double u_l = 0 if criterion.form == PROPORTIONAL else -1
    if criterion.kind == RAO:
        return Powers(2 + u_l, 1, u_l, 0)
    if criterion.kind == DIVERGENCE:
        return Powers(2, 0, u_l, 0)
    if criterion.kind == LIKELIHOOD:
        return Powers(2, 2, 0, 2)
    return Powers(0 if criterion.kind in (SQUARES, BISQUARE) else 2, 0, 0, 0)


cdef inline void load_ratio(
    const Model* model, Py_ssize_t slot, double sigma, Py_ssize_t strips
) noexcept nogil:
    # 1 / (2 v), and sigma_obs / sigma_mod into `spare`.
    cdef Block* block = model.block
    cdef const double* unit = ONES
    cdef Py_ssize_t i
    cdef double inverse
    if model.criterion.form == PROPORTIONAL:
        for i in range(strips * LANES):
            block.half_precision[i] = 0.5 / block.variance[i] if block.variance[i] > 0 else NAN
            block.spare[i] = sigma
        return
    if model.criterion.form == RELATIVE:
        unit = model.data.y + slot
    for i in range(strips * LANES):
        inverse = inverse_root(block.variance[i]) if block.variance[i] > 0 else NAN
        block.half_precision[i] = 0.5 * inverse * inverse
        block.spare[i] = sigma * fabs(unit[i]) * inverse


cdef inline void load_coefficients(
    const Model* model, Py_ssize_t slot, double t, Py_ssize_t strips
) noexcept nogil:
    # a, b, b1, b2 and 1 / (2 v). t is the log of the sigma.
    cdef Block* block = model.block
    cdef const Criterion* criterion = model.criterion
    cdef Kind kind = criterion.kind
    cdef Py_ssize_t i, n = strips * LANES
    cdef double inverse, ratio, sigma = model.sigma
    cdef double location = 0.25 * criterion.location_metric / criterion.scale_metric
    if kind == RAO:
        load_ratio(model, slot, sigma, strips)
        for i in range(n):
            ratio = block.spare[i]
            inverse = 0.25 / ratio
            block.a[i] = 8 * location * block.half_precision[i] * inverse
            block.b[i] = (ratio - 1) * (ratio - 1) * inverse + TINY
            block.b1[i] = (ratio - 1) * (ratio + 1) * inverse
            block.b2[i] = block.b[i] + 0.5
        return
    if kind == DIVERGENCE:  # Kullback-Leibler, of the observed from the modelled
        load_ratio(model, slot, sigma, strips)
        for i in range(n):
            ratio = block.spare[i] * block.spare[i]
            block.a[i] = block.half_precision[i]
            block.b[i] = 0.5 * (ratio - 1 - vector_log(ratio))
            block.b1[i], block.b2[i] = ratio - 1, 2 * ratio
        return
    fill(block.b, 0, n)
    fill(block.b1, 2 if kind == LIKELIHOOD else 0, n)
    fill(block.b2, 0, n)
    if not model.propagates:
        fill(block.a, 1 / (sigma * sigma) if kind == BISQUARE else 1, n)
        fill(block.half_precision, 0, n)
        return
    ratio = 2 / (sigma * sigma) if kind == LIKELIHOOD else 2
    for i in range(n):
        block.half_precision[i] = 0.5 / block.variance[i] if block.variance[i] > 0 else NAN
        block.a[i] = ratio * block.half_precision[i]
    if kind == LIKELIHOOD:
        for i in range(n):
            block.b[i] = vector_log(block.variance[i]) + 2 * t


cdef inline void rao_loss(Model* model, bint second, Py_ssize_t n) noexcept nogil:
    # d = 2 asinh(sqrt q) = log1p(2 (q + s)) with s = sqrt(q (1 + q)), and d' = 1 / s. This form
    # is accurate at both ends; atanh fails for far outliers and acosh near zero.
    cdef Block* block = model.block
    cdef Py_ssize_t i
    cdef double q, square, d, ratio, series, metric = model.criterion.scale_metric
    fetch_ahead(model)
    for i in range(n):
        square = block.q[i] * block.q[i] + block.q[i]
        block.spare[i] = inverse_root(square)
        block.loss[i] = 2 * (block.q[i] + square * block.spare[i])
    fetch_ahead(model)
    for i in range(n):
        d = vector_log1p(block.loss[i])
        block.loss[i] = metric * d * d
        block.loss1[i] = 2 * metric * d * block.spare[i]
    if second:
        for i in range(n):
            q, ratio = block.q[i], block.spare[i]
            series = metric * (-8.0 / 3 + q * (64.0 / 15 - q * (192.0 / 35)))
            block.loss2[i] = (2 * metric - block.loss1[i] * (q + 0.5)) * ratio * ratio
            block.loss2[i] = series if q < SERIES_LIMIT else block.loss2[i]


cdef inline void apply_bisquare(
    Block* block, double cutoff, double curvature, Py_ssize_t n
) noexcept nogil:
    # Tukey's bisquare of the root of the loss, scaled to equal the loss near zero.
    cdef Py_ssize_t i
    cdef double left, inverse = 1 / (cutoff * cutoff)
    for i in range(n):
        left = 1 - block.loss[i] * inverse
        left = 0 if left < 0 else left
        block.loss[i] = (1 - left * left * left) * (cutoff * cutoff / 3)
        block.loss1[i], block.loss2[i] = left * left, -2 * curvature * left * inverse


cdef inline void load_loss(Model* model, bint second, Py_ssize_t strips) noexcept nogil:
    cdef Block* block = model.block
    cdef const Criterion* criterion = model.criterion
    cdef Py_ssize_t i, n = strips * LANES
    for i in range(n):
        block.q[i] = block.a[i] * block.residual[i] * block.residual[i] + block.b[i]
    if criterion.kind == RAO:
        rao_loss(model, second, n)
    else:
        for i in range(n):
            block.loss[i], block.loss1[i], block.loss2[i] = block.q[i], 1, 0
    if criterion.kind == BISQUARE:
        apply_bisquare(block, criterion.cutoff, not criterion.reweights, n)


cdef inline void differentiate(const Model* model, bint second, Py_ssize_t strips) noexcept nogil:
    cdef Block* block = model.block
    cdef const double* weights = model.weights
    cdef Powers k = powers_of(model.criterion)
    cdef Py_ssize_t i
    cdef double one, two, z, q_mean, q_l, q_t, l_v, b2
    for i in range(strips * LANES):
        one = weights[i] * block.loss1[i]
        q_mean = -2 * block.a[i] * block.residual[i]
        z = block.a[i] * block.residual[i] * block.residual[i]
        q_l = k.u_l * block.b1[i] + k.log_term - k.in_l * z
        block.d_eta[i] = one * q_mean
        block.d_v[i] = one * q_l * block.half_precision[i]
        block.d_t[i] = one * (block.b1[i] - k.in_t * z)
    if second:
        for i in range(strips * LANES):
            one, two = weights[i] * block.loss1[i], weights[i] * block.loss2[i]
            l_v, b2 = block.half_precision[i], block.b2[i]
            q_mean = -2 * block.a[i] * block.residual[i]
            z = block.a[i] * block.residual[i] * block.residual[i]
            q_l, q_t = k.u_l * block.b1[i] + k.log_term - k.in_l * z, block.b1[i] - k.in_t * z
            block.d_eta_eta[i] = two * q_mean * q_mean + 2 * one * block.a[i]
            block.d_eta_v[i] = q_mean * (two * q_l - k.in_l * one) * l_v
            block.d_eta_t[i] = q_mean * (two * q_t - k.in_t * one)
            block.d_v_v[i] = l_v * l_v * (
                two * q_l * q_l + one * (k.in_l * k.in_l * z + k.u_l * k.u_l * b2 - 2 * q_l))
            block.d_v_t[i] = l_v * (two * q_l * q_t + one * (k.in_l * k.in_t * z + k.u_l * b2))
            block.d_t_t[i] = two * q_t * q_t + one * (k.in_t * k.in_t * z + b2)


cdef void load_block(
    Model* model, Py_ssize_t segment, Py_ssize_t slot, Py_ssize_t strips, double t, bint first,
    bint second,
) noexcept nogil:
    # Everything about a block of rows. A uniform segment's coefficients are those of one row.
    cdef Block* block = model.block
    load_mean(model, slot, strips)
    if model.data.stride * model.data.n_columns > CACHED:
        model.ahead, model.ahead_end = slot + BLOCK, slot + BLOCK + strips * LANES
    fetch_ahead(model)
    if first:
        model.sigma = vector_exp(t)
    if first or not model.uniform:
        if model.propagates:
            load_variance(model, segment, slot, 1 if model.uniform else strips)
        load_coefficients(model, slot, t, 1 if model.uniform else strips)
    if first and model.uniform and strips > 1:
        fill(block.a, block.a[0], strips * LANES)
        fill(block.b, block.b[0], strips * LANES)
        fill(block.b1, block.b1[0], strips * LANES)
        fill(block.b2, block.b2[0], strips * LANES)
        fill(block.half_precision, block.half_precision[0], strips * LANES)
    load_loss(model, second, strips)
    fetch_ahead(model)
    differentiate(model, second, strips)
    if model.data.sides != NULL:
        replace_likelihoods(model, model.data.sides + slot, strips * LANES)
    fetch_ahead(model)
    if model.data.link == EXPONENTIAL:
        chain_exponential(model, second, strips)
