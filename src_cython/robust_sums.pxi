# The sums of "gls-robust" over each group's rows. gls.estimators.robust.rows.Sums names them.

cdef enum:
    ROBUST_SCALARS = 14


@cython.final
cdef class RobustSums(RobustRows):
    """Sums the rows of pieces of groups."""

    cdef Vector* lanes  # the scalars, two for each source of noise, the Gram matrix, then `noise`
    cdef Vector* gram
    cdef Vector* noise  # a supplied formula's
    cdef Py_ssize_t sources
    cdef const double** bends

    def __init__(self, source, point, owners, weights, supplied):
        RobustRows.__init__(self, source, point, owners, weights, supplied)
        cdef Py_ssize_t triangle = (self.k + 2) * (self.k + 3) // 2
        self.sources = self.k if self.data.link == SUPPLIED else self.data.n_terms
        self.lanes = new_vectors(self, ROBUST_SCALARS + 2 * self.sources + 2 * triangle)
        self.gram = self.lanes + ROBUST_SCALARS + 2 * self.sources
        self.noise, self.bends = self.gram + triangle, self.pointers(self.k)

    cdef inline void add_scalars(self, Py_ssize_t strips) noexcept nogil:
        # It leaves each row's precision in `first`, and its square in `second`.
        cdef RobustBlock* block = self.block
        cdef Vector sums[ROBUST_SCALARS]
        cdef Vector given, weight, kept, square, slope, inverse, share, precision
        cdef Py_ssize_t i, j
        for j in range(ROBUST_SCALARS):
            sums[j] = self.lanes[j]
        for i in range(count_vectors(strips)):
            given, weight, slope = at(block.given, i), at(block.weight, i), at(block.slope, i)
            square, inverse = at(block.square, i), at(block.inverse, i)
            kept, share = given * weight, at(block.scatter_unit, i) * inverse
            precision = kept * inverse
            (<Unaligned*> block.first)[i] = precision
            (<Unaligned*> block.second)[i] = precision * weight * inverse
            sums[0] += given
            sums[1] += kept
            sums[2] += kept * weight
            sums[3] += given * slope
            sums[4] += given * slope * slope
            sums[5] += kept * square
            sums[6] += kept * weight * square
            sums[7] += precision * weight * inverse
            sums[8] += precision * at(block.stated, i)
            sums[9] += kept * share
            sums[10] += kept * share * square
            sums[11] += kept * share * share
            sums[12] += given * at(block.loss, i)
        for j in range(ROBUST_SCALARS):
            self.lanes[j] = sums[j]

    cdef inline void add_logs(self, Py_ssize_t slot, Py_ssize_t strips) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef Py_ssize_t i
        for i in range(strips * LANES):
            block.third[i] = -vector_log(block.inverse[i])
        if self.data.link == EXPONENTIAL:
            for i in range(strips * LANES):
                block.third[i] += 2 * vector_log(block.mean[i])
        if self.data.sides != NULL:  # a limit has a chance, not a density
            for i in range(strips * LANES):
                block.third[i] *= 1 - fabs(self.data.sides[slot + i])
        for i in range(count_vectors(strips)):
            self.lanes[13] += at(block.given, i) * at(block.third, i)

    cdef inline void add_noise(self, Py_ssize_t slot, Py_ssize_t strips) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef const double* source
        cdef Py_ssize_t i, j, t, row = 2 + 2 * self.k
        cdef Vector once, twice
        for t in range(self.sources):
            if self.data.link == SUPPLIED:
                source = self.supplied_row(2 + self.k + t, slot)
            elif t == 0 or self.is_constant(t):
                continue
            elif self.data.terms[t].second == 0:
                multiply(block.third, self.covariances[t], block.y_unit, strips)
                source = block.third
            else:
                source = self.covariances[t]
            once = twice = ZEROS
            for i in range(count_vectors(strips)):
                once += at(block.first, i) * at(source, i)
                twice += at(block.second, i) * at(source, i)
            self.lanes[ROBUST_SCALARS + 2 * t] += once
            self.lanes[ROBUST_SCALARS + 2 * t + 1] += twice
        while self.data.link == SUPPLIED and row < self.supplied.shape[0]:
            for j in range(self.k):
                self.bends[j] = self.supplied_row(row + j, slot)
            add_gram(self.noise, block.first, self.bends, self.k, strips)
            row += self.k

    cdef inline bint is_constant(self, Py_ssize_t t) noexcept nogil:
        return self.data.terms[t].column < 0 and self.data.terms[t].second != 0

    cdef inline void fold_noise(
        self, double precision, double squared, double* noise, double* bias, double* mean_bias
    ) noexcept nogil:
        cdef Py_ssize_t t, first, second
        cdef double once, twice
        if self.data.link == SUPPLIED:
            drain_triangle(self.noise, noise, self.k)
            for t in range(self.k):
                bias[t] = 0.5 * drain(self.lanes + ROBUST_SCALARS + 2 * t)
                mean_bias[t] = 0.5 * drain(self.lanes + ROBUST_SCALARS + 2 * t + 1)
            return
        for t in range(1, self.data.n_terms):
            first, second = self.data.terms[t].first, self.data.terms[t].second
            once, twice = precision, squared
            if not self.is_constant(t):
                once = drain(self.lanes + ROBUST_SCALARS + 2 * t)
                twice = drain(self.lanes + ROBUST_SCALARS + 2 * t + 1)
            once, twice = once * self.levels[t], twice * self.levels[t]
            bias[first - 1] += once * self.slope(second)
            mean_bias[first - 1] += twice * self.slope(second)
            if second:
                noise[(first - 1) * self.k + second - 1] = once
                noise[(second - 1) * self.k + first - 1] = once
            if 0 < second != first:
                bias[second - 1] += once * self.slope(first)
                mean_bias[second - 1] += twice * self.slope(first)

    def sum(
        self, const Py_ssize_t[:, ::1] pieces, bint with_logs, double[:, ::1] scalars,
        double[:, :, ::1] gram, double[:, :, ::1] noise, double[:, :, ::1] biases,
        Py_ssize_t first, Py_ssize_t last,
    ):
        """Sum a range of the pieces, each (cell, first slot, end), into arrays of zeros."""
        cdef Py_ssize_t j, piece, slot, strips
        with nogil:
            for piece in range(first, last):
                slot = pieces[piece, 1]
                if slot == pieces[piece, 2]:
                    continue
                self.enter(pieces[piece, 0])
                while slot < pieces[piece, 2]:
                    strips = min(pieces[piece, 2] - slot, BLOCK) // LANES
                    self.load(slot, strips)
                    self.add_scalars(strips)
                    if with_logs:
                        self.add_logs(slot, strips)
                    self.add_noise(slot, strips)
                    add_gram(self.gram, self.block.first, self.columns, self.k + 2, strips)
                    slot += BLOCK
                for j in range(ROBUST_SCALARS):
                    scalars[j, piece] = drain(self.lanes + j)
                drain_triangle(self.gram, &gram[piece, 0, 0], self.k + 2)
                self.fold_noise(gram[piece, 0, 0], scalars[7, piece], &noise[piece, 0, 0],
                                &biases[0, piece, 0], &biases[1, piece, 0])


cdef inline void drain_triangle(Vector* lanes, double* out, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(size):
        for j in range(i + 1):
            out[i * size + j] = out[j * size + i] = drain(lanes)
            lanes += 1
