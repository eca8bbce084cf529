# Sums over rows: dot products of a block's derivatives with its columns (d eta / d theta, then the
# variance bases), folded at the end into derivatives in theta. Those that involve the variance or
# the sigma are folded for each segment; the common ones only once for all.

cdef enum:  # the record of one sigma; as in gls.solver.evaluation
    SLOPE
    CURVATURE
    CROSS  # then one entry for each parameter

cdef struct Lanes:
    Vector* common
    Vector* own  # the segment's
    double* sums  # room to total either


cdef inline Py_ssize_t count_common(const Model* model, bint second) noexcept nogil:
    cdef Py_ssize_t p = model.data.p
    return 1 + p + second * (p * (p + 1) // 2)


cdef inline Py_ssize_t count_own(const Model* model, bint second) noexcept nogil:
    cdef Py_ssize_t p = model.data.p, c = model.n_bases
    return 1 + second + c + second * (p + c + c * p + c * (c + 1) // 2)


cdef Lanes new_lanes(Scratch scratch, const Model* model) except *:
    cdef Py_ssize_t common = count_common(model, True), count = common + count_own(model, True)
    cdef Vector* room = new_vectors(scratch, count)
    return Lanes(room, room + common, scratch.doubles(count))


cdef void add_block(
    const Model* model, const Lanes* lanes, bint second, Py_ssize_t strips
) noexcept nogil:
    cdef Block* block = model.block
    cdef Py_ssize_t i, p = model.data.p, plain = model.n_bases
    cdef const double** design = model.columns
    cdef const double** bases = model.columns + p
    cdef Dots dots
    begin_dots(&dots, lanes.common, strips)
    add_dot(&dots, block.loss, model.weights)
    add_dots(&dots, block.d_eta, design, p)
    if second:
        add_gram(dots.lanes, block.d_eta_eta, design, p, strips)
    dots.lanes = lanes.own
    add_dot(&dots, block.d_t, ONES)
    if second:
        add_dot(&dots, block.d_t_t, ONES)
    add_dots(&dots, block.d_v, bases, model.n_bases)
    if second:
        add_dots(&dots, block.d_eta_t, design, p)
        add_dots(&dots, block.d_v_t, bases, model.n_bases)
    if second and model.n_bases == 1 and bases[0] == ONES:  # too thin for tiles
        add_dots(&dots, block.d_eta_v, design, p)
        add_dot(&dots, block.d_v_v, ONES)
    elif second:
        if model.data.link == EXPONENTIAL:
            plain = model.n_plain
        # A correlation with y enters a power law's variance with the gain, not with its square.
        if plain < model.n_bases:
            for i in range(strips * LANES):
                block.spare[i] = block.d_eta_v[i] - block.d_v[i]
        dots.lanes = add_matrix(dots.lanes, block.d_eta_v, bases, plain, design, p, strips)
        dots.lanes = add_matrix(
            dots.lanes, block.spare, bases + plain, model.n_bases - plain, design, p, strips)
        add_gram(dots.lanes, block.d_v_v, bases, model.n_bases, strips)
    end_dots(&dots)


cdef inline void drain_all(Vector* lanes, double* sums, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        sums[k] = drain(lanes + k)


cdef void fold_common(
    const Model* model, const Lanes* lanes, bint second, double* totals
) noexcept nogil:
    # Add to the value, the gradient and A, where the Hessian is A + A'.
    cdef Py_ssize_t i, p = model.data.p
    cdef double* hessian = totals + 1 + p
    cdef const double* row = lanes.sums + 1 + p
    drain_all(lanes.common, lanes.sums, count_common(model, second))
    add_multiple(totals, 1, lanes.sums, 1 + p)
    if second:
        for i in range(p):
            add_multiple(hessian + i * p, 1, row, i)
            hessian[i * p + i] += 0.5 * row[i]
            row += i + 1


cdef inline void add_slopes(
    const Model* model, const double* by_basis, Py_ssize_t count, double* out
) noexcept nogil:
    # Add a vector given along the first bases to one in theta.
    cdef Py_ssize_t c, p = model.data.p
    for c in range(count):
        add_multiple(out, by_basis[c], model.slopes + c * p, p)


cdef void fold_segment(
    const Model* model, Py_ssize_t segment, const Lanes* lanes, bint second, double* totals,
    double* record,
) noexcept nogil:
    # Add to `totals`, as fold_common does, and to the sigma's `record`.
    cdef const Data* data = model.data
    cdef Py_ssize_t j, c, k, p = data.p, bases = model.n_bases
    cdef double* hessian = totals + 1 + p
    cdef const double* by_basis = lanes.sums + 1 + second
    drain_all(lanes.own, lanes.sums, count_own(model, second))
    for k in range(1 + second):
        record[k] += lanes.sums[k]
    add_slopes(model, by_basis, bases, totals + 1)
    if not second:
        return
    add_multiple(record + CROSS, 1, by_basis + bases, p)
    add_slopes(model, by_basis + bases + p, bases, record + CROSS)
    cdef double* row = <double*> by_basis + 2 * bases + p
    cdef double* between_bases = row + bases * p
    for c in range(bases):
        between_bases[c] *= 0.5
        add_slopes(model, between_bases, c + 1, row)
        for j in range(p):
            if model.slopes[c * p + j] != 0:
                add_multiple(hessian + j * p, model.slopes[c * p + j], row, p)
        row += p
        between_bases += c + 1
    if model.propagates and data.link != SUPPLIED:
        for k in range(1, data.n_terms):
            if data.terms[k].second:
                hessian[data.terms[k].first * p + data.terms[k].second] += (
                    term_factor(data, segment, k) * by_basis[model.basis_of[k]])
