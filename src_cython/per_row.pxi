# What the sums are made of, row by row: for residuals, leverages and scores.


def per_row(
    Sums sums, Py_ssize_t task, Py_ssize_t first, double[:, ::1] out,
    const double[:, :, ::1] response=None,
):
    """Write per-row quantities from a task's slot `first` on; gls.solver.evaluation names them.

    To run on past the task, the tasks must be consecutive problems. The design and the scores
    need `response`: the change in the gradient that a unit of each sigma's equation brings about.
    """
    cdef Workspace space = Workspace(sums, sums.propagates), errors = Workspace(sums, True)
    cdef Model* model = &space.model
    cdef Py_ssize_t g, start, end, strips, slot = first, stop = first + out.shape[1]
    cdef Py_ssize_t segment = sums.segment_at(task, slot)
    cdef bint scores = response is not None
    with nogil:
        while slot < stop:
            while sums.last_segment(task) <= segment:
                task += 1
            g, end = sums.sigma_of(task, segment), min(segment_end(&sums.data, segment), stop)
            sums.aim(model, task)
            sums.aim(&errors.model, task)
            enter_segment(model, segment)
            enter_segment(&errors.model, segment)
            start = slot
            while slot < end:
                strips = sums.enter_block(model, task, segment, slot, end)
                load_block(model, segment, slot, strips, sums.log_sigmas[task, g],
                           slot == start, False)
                if slot == start or not errors.model.uniform:
                    load_mean(&errors.model, slot, strips)
                    load_variance(&errors.model, segment, slot, strips)
                write_rows(model, errors.model.block.variance,
                           &response[task, g, 0] if scores else NULL,
                           &out[0, slot - first], out.shape[1], strips)
                slot += strips * LANES
            segment += 1
            slot = sums.data.starts[segment]


cdef void write_rows(
    const Model* model, const double* variance, const double* response, double* out,
    Py_ssize_t stride, Py_ssize_t strips,
) noexcept nogil:
    cdef Block* block = model.block
    cdef Py_ssize_t i, j, c, p = model.data.p, n = strips * LANES
    cdef const double* gain = ONES
    cdef const double* sources[8]
    cdef double* score
    if model.data.link == EXPONENTIAL:
        gain = block.mean
    for i in range(n):  # the weight that the row has in an equivalent least-squares fit
        block.spare[i] = model.weights[i] * block.loss1[i] * block.a[i] * gain[i] * gain[i]
    sources[:] = [&block.mean[0], &block.residual[0], variance, model.weights,
                  &block.spare[0], &block.d_eta[0], &block.d_v[0], &block.d_t[0]]
    for j in range(8):
        memcpy(out + j * stride, sources[j], n * sizeof(double))
    if response != NULL:
        for j in range(p):
            memcpy(out + (8 + j) * stride, model.columns[j], n * sizeof(double))
            score = out + (8 + p + j) * stride
            multiply(score, block.d_eta, model.columns[j], strips)
            add_multiple(score, response[j], block.d_t, n)
            for c in range(model.n_bases):
                if model.slopes[c * p + j] != 0:
                    for i in range(n):
                        score[i] += model.slopes[c * p + j] * block.d_v[i] * model.columns[p + c][i]
