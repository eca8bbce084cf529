# The rows of "gls-robust", a block at a time. docs/method.md has the formulas.
#
# Every model is a plane in the columns (1, u): u is x for the built-in ones, and d mean / d theta
# for a supplied one. A power law's residual and variance are taken relative to its mean.

cdef struct Weighting:  # gls.estimators.robust.weighting.Constants
    double least_q  # the Rao distance is 2 asinh(sqrt(q)), with q = least_q + q_by_square z^2
    double q_by_square
    double edge  # the square of that distance at which the weight ends
    double top  # the weight at z = 0, before it is divided by this
    double farthest  # the z^2 beyond which a residual no longer moves a row's true position

cdef struct RobustBlock:  # one struct, so the compiler can see that the arrays do not overlap
    double mean[BLOCK]
    double residual[BLOCK]
    double from_x[BLOCK]  # the variance that the errors on x add
    double from_xy[BLOCK]  # and their correlations with y
    double y_unit[BLOCK]  # what the error on y is multiplied by
    double scatter_unit[BLOCK]  # and the scatter squared
    double stated[BLOCK]  # the variance that the error bars explain
    double inverse[BLOCK]  # 1 / variance, with the scatter
    double square[BLOCK]  # z^2
    double weight[BLOCK]  # w(z)
    double slope[BLOCK]  # d (z w) / d z
    double loss[BLOCK]
    double given[BLOCK]  # the user's weight; 0 for a remote row
    double first[BLOCK]  # room for any step
    double second[BLOCK]
    double third[BLOCK]


cdef inline void weigh(
    RobustBlock* block, Weighting constants, double narrowing, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double q, root, ratio, u, left, bend
    cdef double gain = narrowing * constants.q_by_square
    cdef double inverse_edge = 1 / constants.edge, inverse_top = 1 / constants.top
    for i in range(n):
        q = gain * block.square[i]
        q = constants.least_q + (1e100 if q > 1e100 else q)  # so that its square is finite
        block.first[i], block.second[i] = q, inverse_root(q * q + q)
        block.third[i] = 2 * (q + (q * q + q) * block.second[i])
    for i in range(n):
        block.third[i] = vector_log1p(block.third[i])
    for i in range(n):
        q, root = block.first[i], block.second[i]
        ratio, u = block.third[i] * root, block.third[i] * block.third[i] * inverse_edge
        u = 1 if u > 1 else u
        left = 1 - u * u
        bend = left * (1 - ratio * (q + 0.5)) * root * root - 8 * ratio * ratio * u * inverse_edge
        block.weight[i] = ratio * left * left * inverse_top
        block.slope[i] = block.weight[i] + 2 * (q - constants.least_q) * left * bend * inverse_top
        block.loss[i] = constants.edge * u * (1 + u * u * (0.2 * u * u - 2.0 / 3))


def robust_weights(const double[::1] squares, constants):
    """Return the weight, the slope and the loss at each z^2."""
    result = np.empty((3, squares.shape[0]))
    cdef double[:, ::1] out = result
    cdef Weighting own = constants._asdict()
    cdef RobustBlock block
    cdef Py_ssize_t i, n, start = 0
    while start < squares.shape[0]:
        n = min(BLOCK, squares.shape[0] - start)
        fill(block.square, 0, BLOCK)
        memcpy(block.square, &squares[start], n * sizeof(double))
        weigh(&block, own, 1, padded(n))
        for i in range(n):
            out[0, start + i], out[1, start + i] = block.weight[i], block.slope[i]
            out[2, start + i] = block.loss[i]
        start += n
    return result


cdef class RobustRows(Scratch):
    """What one thread needs to weigh the rows of some tasks; see gls.estimators.robust.rows."""

    cdef Data data
    cdef Weighting constants
    cdef RobustBlock* block
    cdef bint scatter_is_relative, moves_errors, has_lines, has_weights, has_clouds
    cdef Py_ssize_t k, groups  # the columns u; the most groups in a task
    cdef Py_ssize_t task, group, segment, problem  # at hand
    cdef const Py_ssize_t[::1] owners
    cdef const double[::1] narrowing, real, trimmed
    cdef const double[:, ::1] theta, scatter, weights, origins, skews, supplied
    cdef const double[:, :, ::1] lines, centres, whiteners, stand_ins
    cdef double most_room
    cdef const double** columns  # ones, u, then the residual
    cdef const double** covariances  # by term; ONES for one that is constant in the segment
    cdef double* levels  # by term: the constant, or 1
    cdef double* factors  # by term: what its covariance is multiplied by in the variance
    cdef double* moved  # room for the covariances at the rows' true positions
    cdef double* gradients  # room for q = (d variance / d slopes) / 2, by column u
    cdef object table

    def __init__(self, source, point, owners, weights, supplied):
        self.table, self.data = source.table, read_table(source.table)
        self.constants, self.scatter_is_relative = source.constants, source.scatter_is_relative
        self.k = self.data.p if self.data.link == SUPPLIED else self.data.m
        self.owners, self.theta, self.narrowing = owners, point.theta, point.narrowing
        self.scatter, self.real = point.scatter, point.real
        self.groups = self.scatter.shape[1]
        self.has_lines, self.has_weights = point.lines is not None, weights is not None
        self.has_clouds, self.moves_errors = point.whiteners is not None, source.origins is not None
        self.lines, self.weights, self.supplied = point.lines, weights, supplied
        self.centres, self.whiteners, self.origins = point.centres, point.whiteners, source.origins
        if self.data.sides != NULL:
            self.stand_ins, self.most_room = source.stand_ins
        self.skews, self.trimmed = source.table.x_skews, point.trimmed
        self.block = <RobustBlock*> self.take(sizeof(RobustBlock))
        self.columns = self.pointers(self.k + 2 + self.data.n_terms)
        self.covariances = self.columns + self.k + 2
        self.gradients = self.doubles((self.k + self.data.n_terms) * (BLOCK + 2))
        self.moved = self.gradients + self.k * BLOCK
        self.levels = self.moved + self.data.n_terms * BLOCK
        self.factors = self.levels + self.data.n_terms
        self.columns[0], self.columns[self.k + 1] = ONES, self.block.residual

    @cython.final
    cdef inline void enter(self, Py_ssize_t cell) noexcept nogil:
        cdef Py_ssize_t t
        cdef Term term
        self.task, self.group = cell // self.groups, cell % self.groups
        self.problem = self.owners[self.task]
        self.segment = self.data.segments[self.problem] + self.group
        for t in range(self.data.n_terms):
            term = self.data.terms[t]
            self.levels[t] = 1
            if term.column < 0:
                self.levels[t] = self.data.levels[self.segment * self.data.n_terms + t]
            if t > 0 and self.data.link != SUPPLIED:
                self.factors[t] = (self.levels[t] * self.slope(term.first) * self.slope(term.second)
                                   * (1 if term.first == term.second else 2))

    @cython.final
    cdef inline double slope(self, Py_ssize_t variable) noexcept nogil:
        # Of law - y along a variable, where y is 0.
        return self.theta[self.task, variable] if variable else -1

    @cython.final
    cdef inline const double* supplied_row(self, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        return &self.supplied[row, slot - self.data.starts[self.data.segments[self.problem]]]

    @cython.final
    cdef inline void load_residuals(self, Py_ssize_t slot, Py_ssize_t strips) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef const double* y = self.data.y + slot
        cdef const double* line = &self.theta[self.task, 0]
        cdef const double* mean
        cdef Py_ssize_t i, j, n = strips * LANES
        cdef double offset
        if self.has_lines:
            line = &self.lines[self.task, self.group, 0]
        if self.data.link == SUPPLIED:
            mean, offset = self.supplied_row(0, slot), line[0] if self.has_lines else 0
            for j in range(self.k):
                self.columns[j + 1] = self.supplied_row(2 + j, slot)
            for i in range(n):
                block.mean[i] = mean[i] + offset
        else:
            for j in range(self.k):
                self.columns[j + 1] = self.data.columns + j * self.data.stride + slot
            combine(block.mean, line, self.columns, self.k + 1, strips)
        if self.data.link == EXPONENTIAL:
            for i in range(n):
                block.mean[i] = vector_exp(block.mean[i])
                block.residual[i] = min(y[i] / block.mean[i], 1e100) - 1
        else:
            for i in range(n):
                block.residual[i] = y[i] - block.mean[i]

    @cython.final
    cdef inline void load_units(self, const double* mean, Py_ssize_t n) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef bint is_power = self.data.link == EXPONENTIAL
        cdef Py_ssize_t i
        fill(block.y_unit, 1, n)
        fill(block.scatter_unit, 1, n)
        if self.data.y_error_is_relative != is_power:
            for i in range(n):
                block.y_unit[i] = 1 / mean[i] if is_power else fabs(mean[i])
        if self.scatter_is_relative != is_power:
            for i in range(n):
                block.scatter_unit[i] = 1 / (mean[i] * mean[i]) if is_power else mean[i] * mean[i]

    @cython.final
    cdef inline void load_variances(self, Py_ssize_t slot, Py_ssize_t n) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef const double* of_y = self.covariances[0]
        cdef Py_ssize_t i, t
        cdef double constant = 0, level = self.levels[0]
        cdef double scatter = self.scatter[self.task, self.group]
        fill(block.from_xy, 0, n)
        if self.data.link == SUPPLIED:
            memcpy(block.from_x, self.supplied_row(1, slot), n * sizeof(double))
        else:
            fill(block.from_x, 0, n)
            for t in range(1, self.data.n_terms):
                if self.data.terms[t].second == 0:
                    add_multiple(block.from_xy, self.factors[t], self.covariances[t], n)
                elif self.data.terms[t].column >= 0:
                    add_multiple(block.from_x, self.factors[t], self.covariances[t], n)
                else:
                    constant += self.factors[t]
        for i in range(n):
            block.from_x[i] += constant
            block.from_xy[i] *= block.y_unit[i]
            block.stated[i] = block.from_x[i] + block.from_xy[i] + (
                level * of_y[i] * block.y_unit[i] * block.y_unit[i])
            block.stated[i] = 0 if block.stated[i] < 0 else block.stated[i]
            block.inverse[i] = 1 / (block.stated[i] + scatter * block.scatter_unit[i] + 1e-150)

    @cython.final
    cdef inline void load_gradients(self, Py_ssize_t slot, Py_ssize_t n) noexcept nogil:
        cdef const double* unit
        cdef double* own
        cdef double factor
        cdef Py_ssize_t i, j, t
        cdef Term term
        for j in range(self.k):
            fill(self.gradients + j * BLOCK, 0, n)
            if self.data.link == SUPPLIED:
                add_multiple(
                    self.gradients + j * BLOCK, 0.5, self.supplied_row(2 + self.k + j, slot), n)
        if self.data.link == SUPPLIED:
            return
        for t in range(1, self.data.n_terms):
            term = self.data.terms[t]
            own, unit = self.gradients + (term.first - 1) * BLOCK, ONES
            if term.second == 0:
                unit = self.block.y_unit
            factor = self.levels[t] * self.slope(term.second)
            for i in range(n):
                own[i] += factor * self.covariances[t][i] * unit[i]
            if 0 < term.second != term.first:
                add_multiple(self.gradients + (term.second - 1) * BLOCK,
                             self.levels[t] * self.slope(term.first), self.covariances[t], n)

    @cython.final
    cdef void move_to_true_positions(self, Py_ssize_t slot, Py_ssize_t n) noexcept nogil:
        # A variance that follows the measured x would be correlated with the residual. One that
        # follows x + q residual / variance, the row's likeliest true position, is not.
        cdef RobustBlock* block = self.block
        cdef Py_ssize_t i, j, t
        cdef double limit, value, origin
        cdef double* own
        cdef Term term
        for i in range(n):
            limit = sqrt(self.constants.farthest * block.inverse[i])
            block.first[i] = clip(block.residual[i] * block.inverse[i], -limit, limit)
            block.second[i] = block.first[i] * (block.from_x[i] + 0.5 * block.from_xy[i])
        if self.moves_errors:
            self.load_gradients(slot, n)
            for j in range(self.k):  # each becomes the true value over the measured one
                own, origin = self.gradients + j * BLOCK, self.origins[self.problem, j]
                for i in range(n):
                    value = self.columns[j + 1][i] + origin
                    own[i] = 1 + block.first[i] * own[i] / value if fabs(value) > 0 else 1
            for t in range(1, self.data.n_terms):
                term, own = self.data.terms[t], self.moved + t * BLOCK
                multiply(own, self.covariances[t], self.gradients + (term.first - 1) * BLOCK,
                         n // LANES)
                if term.second:
                    multiply(own, own, self.gradients + (term.second - 1) * BLOCK, n // LANES)
                if term.column >= 0:
                    self.covariances[t] = own
        if self.data.link == EXPONENTIAL:
            for i in range(n):
                block.second[i] = block.mean[i] * vector_exp(clip(block.second[i], -1, 1))
        else:
            add_multiple(block.second, 1, block.mean, n)
        self.load_units(block.second, n)
        self.load_variances(slot, n)

    @cython.final
    cdef void remove_mean_shift(self, Py_ssize_t n) noexcept nogil:
        # An error in log x raises the mean of y / law, and an added one also lowers that log. The
        # weights trim the part of each that lies along the residual.
        cdef RobustBlock* block = self.block
        cdef Py_ssize_t i, j, t
        cdef double along, skew, trimmed = self.trimmed[self.task]
        cdef const double* own
        for i in range(n):
            along = block.from_x[i] + 0.5 * block.from_xy[i]
            block.first[i] = block.from_x[i] + block.from_xy[i] - trimmed * along * (
                2 - along * block.inverse[i])
        for t in range(1, self.data.n_terms):
            j, own = self.data.terms[t].first, self.covariances[t]
            if j == self.data.terms[t].second:
                skew = self.skews[self.problem, j - 1] * self.slope(j) * self.levels[t]
                along = trimmed * self.factors[t]
                for i in range(n):
                    block.first[i] += skew * own[i] * max(1 - along * own[i] * block.inverse[i], 0)
        for i in range(n):
            block.residual[i] -= 0.5 * self.real[self.task] * clip(block.first[i], -1, 1)

    @cython.final
    cdef void leave_out_remote_rows(self, Py_ssize_t strips) noexcept nogil:
        # Those whose distance from the group's centre, once whitened, exceeds 1.
        cdef RobustBlock* block = self.block
        cdef const double* axis
        cdef Py_ssize_t i, j, n = strips * LANES
        fill(block.second, 0, n)
        for j in range(self.k):
            axis = &self.whiteners[self.task, j, 0]
            self.moved[0] = -inner(axis, &self.centres[self.task, self.group, 0], self.k)
            memcpy(self.gradients + 1, axis, self.k * sizeof(double))
            self.gradients[0] = self.moved[0]
            combine(block.first, self.gradients, self.columns, self.k + 1, strips)
            for i in range(n):
                block.second[i] += block.first[i] * block.first[i]
        for i in range(n):
            block.given[i] = 0 if block.second[i] > 1 else block.given[i]

    @cython.final
    cdef void stand_in_for_limits(self, const double* side, Py_ssize_t n) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef Py_ssize_t i, k, count, last = self.stand_ins.shape[0] - 1
        cdef Py_ssize_t places[BLOCK]
        cdef double own[STAND_IN]
        cdef double up = last * clip(self.narrowing[self.task], 0, 1), from_x
        cdef Py_ssize_t row = min(<Py_ssize_t> up, last - 1) if up > 0 else 0
        cdef double middle = 0.5 * (self.stand_ins.shape[1] - 1), gain = middle / self.most_room
        for i in range(n):  # sigma_mod, and the place in the table; written so that NaN goes to 0
            block.first[i] = inverse_root(block.inverse[i])
            block.second[i] = middle + gain * side[i] * block.residual[i] * (
                block.first[i] * block.inverse[i])
            block.second[i] = min(block.second[i], 2 * middle - 1e-9) if block.second[i] > 0 else 0
        count = find_limits(side, n, places)
        for k in range(count):
            i = places[k]
            interpolate(&self.stand_ins[row, 0, 0], &self.stand_ins[row + 1, 0, 0], up - row,
                        block.second[i], own)
            from_x = clip((block.from_x[i] + 0.5 * block.from_xy[i]) * block.inverse[i], -1, 1)
            block.given[i] *= own[0]
            block.weight[i], block.loss[i] = own[1], own[2]
            block.residual[i] = side[i] * block.first[i] * (own[3] + from_x * own[6])
            block.square[i], block.slope[i] = own[4] + from_x * own[7], own[5] + from_x * own[8]

    @cython.final
    cdef void load(self, Py_ssize_t slot, Py_ssize_t strips) noexcept nogil:
        cdef RobustBlock* block = self.block
        cdef const Data* data = &self.data
        cdef const double* given = weights_at(data, self.segment, slot)
        cdef bint is_power = data.link == EXPONENTIAL
        cdef Py_ssize_t i, t, n = strips * LANES
        cdef double row = 1 / data.totals[2 * self.problem + 1]
        if self.has_weights:
            given = &self.weights[self.task, slot - data.starts[0]]
        for i in range(n):
            block.given[i] = row * given[i]
        for t in range(data.n_terms):
            self.covariances[t] = ONES
            if data.terms[t].column >= 0:
                self.covariances[t] = data.columns + data.terms[t].column * data.stride + slot
        self.load_residuals(slot, strips)
        if self.has_clouds:
            self.leave_out_remote_rows(strips)
        self.load_units(block.mean, n)
        self.load_variances(slot, n)
        if is_power:
            self.remove_mean_shift(n)
        if data.n_terms > 1 and (self.moves_errors or data.y_error_is_relative != is_power
                                 or self.scatter_is_relative != is_power):
            self.move_to_true_positions(slot, n)
        for i in range(n):
            block.square[i] = block.residual[i] * block.residual[i] * block.inverse[i]
            block.square[i] = 1e100 if block.square[i] > 1e100 else block.square[i]
        weigh(block, self.constants, self.narrowing[self.task], n)
        if data.sides != NULL:
            self.stand_in_for_limits(data.sides + slot, n)

    def write(
        self, const Py_ssize_t[:, ::1] pieces, const double[::1] corrections, double[:, ::1] out
    ):
        """Write the rows of some pieces, one after another, as gls.estimators.robust.rows.Rows.

        The design and the scores follow if `out` has room; they need each task's correction.
        """
        cdef RobustBlock* block = self.block
        cdef Py_ssize_t i, j, piece, slot, n, place = 0
        cdef const double* sources[7]
        cdef double* score
        sources[:] = [&block.mean[0], &block.residual[0], &block.stated[0], &block.scatter_unit[0],
                      &block.inverse[0], &block.given[0], &block.weight[0]]
        with nogil:
            for piece in range(pieces.shape[0]):
                slot = pieces[piece, 1]
                if slot < pieces[piece, 2]:
                    self.enter(pieces[piece, 0])
                while slot < pieces[piece, 2]:
                    n = min(pieces[piece, 2] - slot, BLOCK)
                    self.load(slot, n // LANES)
                    for j in range(7):
                        memcpy(&out[j, place], sources[j], n * sizeof(double))
                    if out.shape[0] > 7:
                        self.load_gradients(slot, n)
                        for i in range(n):
                            block.third[i] = block.given[i] * block.inverse[i]
                            block.first[i] = block.third[i] * block.weight[i] * block.residual[i]
                            block.second[i] = (
                                block.third[i] * block.slope[i] * corrections[self.task])
                        for j in range(self.k + 1):
                            memcpy(&out[7 + j, place], self.columns[j], n * sizeof(double))
                            score = &out[8 + self.k + j, place]
                            multiply(score, block.first, self.columns[j], n // LANES)
                            if j > 0:
                                multiply(block.third, block.second,
                                         self.gradients + (j - 1) * BLOCK, n // LANES)
                                add_multiple(score, 1, block.third, n)
                    slot, place = slot + n, place + n
