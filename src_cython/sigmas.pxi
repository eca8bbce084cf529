# Sigmas read directly from the residuals: starting values, and the bisquare's own.

# On the normalised scale rounding leaves residuals of 1e-16, so a smaller spread than this is
# an exact fit. The floor keeps standardised residuals finite there.
cdef double LEAST_SPREAD = 1e-12
cdef double LEAST_VARIANCE = LEAST_SPREAD * LEAST_SPREAD
cdef double NORMAL_MEDIAN_SIZE = 0.6744897501960817  # of a standard normal variable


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


cdef Py_ssize_t collect_misses(
    Model* model, Py_ssize_t slot, Py_ssize_t strips, double* values, double* weights
) noexcept nogil:
    # The size of the residual of each row that has weight.
    cdef Py_ssize_t i, count = 0
    load_mean(model, slot, strips)
    for i in range(strips * LANES):
        values[count], weights[count] = fabs(model.block.residual[i]), model.weights[i]
        count += model.weights[i] > 0
    return count
