# Sigmas read directly from the residuals: starting values, and the bisquare's own.

# On the normalised scale rounding leaves residuals of 1e-16, so a smaller spread than this is
# an exact fit. The floor keeps standardised residuals finite there.
cdef double LEAST_SPREAD = 1e-12
cdef double LEAST_VARIANCE = LEAST_SPREAD * LEAST_SPREAD
cdef double NORMAL_MEDIAN_SQUARE = 0.45493642311957283  # of a standard normal variable


cdef double starting_sigma(Model* model, Py_ssize_t segment) noexcept nogil:
    # The mean, over the segment's first block, of the log sigma that suits each row best.
    cdef Block* block = model.block
    cdef const Criterion* criterion = model.criterion
    cdef Py_ssize_t i, slot = model.data.starts[segment]
    cdef Py_ssize_t strips = min(segment_end(model.data, segment) - slot, BLOCK) // LANES
    cdef double share = criterion.location_metric / criterion.scale_metric
    if criterion.kind != RAO:
        share = criterion.kind == LIKELIHOOD
    enter_segment(model, segment)
    load_mean(model, slot, strips)
    load_variance(model, segment, slot, strips)
    load_ratio(model, slot, 1, strips)
    for i in range(strips * LANES):
        block.loss[i] = vector_log(
            (1 + 2 * share * block.half_precision[i] * block.residual[i] * block.residual[i])
            / (block.spare[i] * block.spare[i]))
    return 0.5 * dot(block.loss, ONES, strips) / (strips * LANES)


cdef Py_ssize_t collect_excess(
    Model* model, Py_ssize_t segment, Py_ssize_t slot, Py_ssize_t strips, double inflation,
    double* values, double* weights,
) noexcept nogil:
    # For each row with weight, the extra variance that would put it at the median of |z|.
    # Half the rows lie within that median exactly when the extra is the median of these.
    cdef Block* block = model.block
    cdef Py_ssize_t i, count = 0, n = strips * LANES
    load_mean(model, slot, strips)
    if model.propagates:
        load_variance(model, segment, slot, strips)
        for i in range(n):
            block.spare[i] = inflation * block.residual[i] * block.residual[i] - block.variance[i]
        if model.criterion.form == RELATIVE:
            for i in range(n):
                block.spare[i] /= block.mean[i] * block.mean[i] + TINY
    else:  # the root, so that a tie is split as in the usual median absolute residual
        for i in range(n):
            block.spare[i] = sqrt(inflation) * fabs(block.residual[i])
    for i in range(n):
        values[count], weights[count] = block.spare[i], model.weights[i]
        count += model.weights[i] > 0
    return count


cdef double sum_log_variance(
    Model* model, Py_ssize_t segment, Py_ssize_t slot, Py_ssize_t strips, double t
) noexcept nogil:
    cdef Block* block = model.block
    cdef Py_ssize_t i
    if not model.uniform:
        load_mean(model, slot, strips)
    load_variance(model, segment, slot, strips)
    add_scatter(model, t, strips)
    for i in range(strips * LANES):
        block.spare[i] = vector_log(block.variance[i])
    return dot(block.spare, model.weights, strips)
