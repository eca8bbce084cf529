# High-breakdown starting points: the fast S-estimator, with a guard against leverage.

cdef double BREAKDOWN_CUTOFF = 1.547645  # a bisquare M-scale that withstands half the rows
# Of the median squared distance. A few outliers among the rows within would mask all the others.
cdef double CORE = 0.7
# The variance of a normal variable over the geometric mean of its square: 2 exp(Euler's constant).
cdef double OVER_GEOMETRIC = 3.56
cdef double LEAST_SQUARE = 1e-6  # in a geometric mean, so that one exact row does not make it zero
cdef double TIE_BREAK = 1e-9  # rows are ranked by y, and by this much of x where y is tied
cdef double LEAST_SHARE = 0.1  # of the rows left to set the scale, however many the parameters
cdef double WIDER_CORE = 1.5  # in several columns the median distance leaves too few rows
cdef double NORMAL_975 = 1.96  # the 97.5 % point of a standard normal variable

cdef enum:
    PROBES = 63  # rows for a rough median, which is then good to a sixth of a standard deviation
    FINALISTS = 3  # starts that are polished: the two returned, and one that may overtake them
    MOST_CENTRAL = 32  # starts from one predictor's central rows; each costs a whole fit

cdef struct Ranked:
    double key
    Py_ssize_t row


cdef int by_key(const void* a, const void* b) noexcept nogil:
    return ((<Ranked*> a).key > (<Ranked*> b).key) - ((<Ranked*> a).key < (<Ranked*> b).key)


@cython.final
cdef class ResistantStarts(Starts):
    """Linear fits that ignore up to half of the rows."""

    cdef Ranked* ranked  # draws and probes go by value, so that the rows' order does not matter
    cdef Py_ssize_t probes[PROBES]
    cdef Py_ssize_t n_probes
    cdef double per_row  # the weight that counts as one row

    def __init__(self, table):
        Starts.__init__(self, table)
        self.ranked = <Ranked*> self.take(self.stride * sizeof(Ranked))

    cdef void rank_rows(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.rows):
            self.ranked[i] = Ranked(self.columns[self.p][i] + TIE_BREAK * self.columns[1][i], i)
        qsort(self.ranked, self.rows, sizeof(Ranked), by_key)
        for i in range(self.rows):  # from here on, the key is the weight up to that row
            total += self.weights[self.ranked[i].row]
            self.ranked[i].key = total
        self.n_probes = <Py_ssize_t> min(total / self.per_row + 0.5, PROBES) if total > 0 else 0
        for i in range(self.n_probes):
            self.probes[i] = self.row_at((i + 0.5) / self.n_probes)

    cdef inline Py_ssize_t row_at(self, double quantile) noexcept nogil:
        cdef Py_ssize_t middle, low = 0, high = self.rows - 1
        cdef double target = quantile * self.ranked[high].key if self.rows else 0
        while low < high:
            middle = (low + high) // 2
            if self.ranked[middle].key > target:
                high = middle
            else:
                low = middle + 1
        return self.ranked[low].row if self.rows else 0

    cdef double rescale(self, const double* theta, double scale, Py_ssize_t rounds) noexcept nogil:
        # Fixed-point rounds towards the squared M-scale of the residuals (from their geometric
        # mean, if `scale` is 0), leaving the weights of the next fit in `current`.
        cdef Py_ssize_t _, i, n = self.strips * LANES
        cdef const double* y = self.columns[self.p]
        cdef const double* weights = self.weights
        cdef double* squares = self.squares
        cdef double* spare = self.spare
        cdef double* current = self.current
        cdef double left, inverse
        # A fit can pass through p rows, so those do not count towards the half that must agree.
        cdef double fitted = (self.p - self.limits.count) * self.per_row / self.mass
        cdef double share = 0.5 * max(1 - fitted, LEAST_SHARE)
        combine(squares, theta, self.columns, self.p, self.strips)
        for i in range(n):
            squares[i] = (y[i] - squares[i]) * (y[i] - squares[i]) + LEAST_VARIANCE
        if scale == 0:
            for i in range(n):
                spare[i] = vector_log(squares[i] + LEAST_SQUARE)
            scale = OVER_GEOMETRIC * vector_exp(dot(spare, weights, self.strips) / self.mass)
        for _ in range(rounds):
            inverse = 1 / (BREAKDOWN_CUTOFF * BREAKDOWN_CUTOFF * scale)
            for i in range(n):
                left = 1 - squares[i] * inverse
                left = 0 if left < 0 else left
                spare[i] = 1 - left * left * left
                current[i] = weights[i] * left * left
            left = dot(spare, weights, self.strips) / (self.mass * share)
            scale = max(scale * left * sqrt(left), LEAST_VARIANCE)
        return scale

    cdef double concentrate(self, double* theta, double scale, Py_ssize_t steps) noexcept nogil:
        # Reweighted fits that lower the M-scale: the local search of the fast S-estimator.
        cdef Py_ssize_t _
        scale = self.rescale(theta, scale, 2)
        for _ in range(steps):
            self.sum_moments(self.current)
            if not self.solve_moments(self.trial):
                break
            memcpy(theta, self.trial, self.p * sizeof(double))
            scale = self.rescale(theta, scale, 2)
        return scale

    cdef bint fit_drawn_rows(self, uint64_t draw, double* theta) noexcept nogil:
        # An exact fit through p rows, picked by a fixed pseudo-random sequence.
        cdef Py_ssize_t i, j, k, row, p = self.p
        cdef double* values = self.trial
        fill(self.gram, 0, p * p + p)
        for k in range(p - self.limits.count):
            row = self.row_at((scramble(draw * p + k) >> 11) / 9007199254740992.0)
            for j in range(p + 1):
                values[j] = self.columns[j][row]
            for i in range(p + 1):
                add_multiple(self.gram + i * p, values[i], values, p)
        return self.solve_moments(theta)

    cdef double rough_median(self, const double* values) noexcept nogil:
        cdef double sample[PROBES]
        cdef double weights[PROBES]
        cdef Py_ssize_t i
        for i in range(self.n_probes):
            sample[i] = values[self.probes[i]]
            weights[i] = 1
        return weighted_median(sample, weights, self.n_probes)

    cdef void measure_distances(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        # Into `squares`: from the middle of columns `first` to `last`, taken one by one.
        cdef Py_ssize_t i, j, n = self.strips * LANES
        cdef double centre, spread
        fill(self.squares, 0, n)
        for j in range(first, last + 1):
            centre = self.rough_median(self.columns[j])
            for i in range(n):
                self.current[i] = (self.columns[j][i] - centre) * (self.columns[j][i] - centre)
            spread = self.rough_median(self.current)
            add_multiple(self.squares, 1 / spread if spread > 0 else 0, self.current, n)

    cdef void select_central(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        # Weight the rows that are nearest the middle of those columns.
        self.measure_distances(first, last)
        self.select_below((1 if first == last else WIDER_CORE) * self.rough_median(self.squares))

    cdef inline void select_below(self, double limit) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.strips * LANES):
            self.current[i] = self.weights[i] if self.squares[i] <= limit else 0

    cdef bint select_without_leverage(self) noexcept nogil:
        # Weight the rows within the predictors' main cloud, by Mahalanobis distances that start
        # from the central rows. False if those do not span the predictors, as with a dummy.
        cdef Py_ssize_t _, i, j, k, p = self.p
        cdef double* row = self.trial
        # Cubed, this is Wilson and Hilferty's chi-square at 97.5 % over its median. Squared, it
        # allows for the outliers having raised that median.
        cdef double ninth = 2.0 / (9 * (p - 1)), limit = 1 + NORMAL_975 * sqrt(ninth) / (1 - ninth)
        self.measure_distances(1, p - 1)
        for _ in range(3):
            self.select_below(CORE * self.rough_median(self.squares))
            self.sum_moments(self.current)
            self.system.forbidden = 0
            load_matrix(&self.system, self.gram)
            if not factorise(&self.system, 0, COLLINEAR):
                return False
            fill(self.squares, 0, self.strips * LANES)
            for j in range(1, p):  # row j of L^-1 is predictor j less its fit on those before
                fill(row, 0, p)
                row[j] = 1
                for k in range(j, 0, -1):
                    add_multiple(row, -row[k], self.system.factor + k * p, k)
                combine(self.spare, row, self.columns, j + 1, self.strips)
                for i in range(self.strips * LANES):
                    self.squares[i] += self.spare[i] * self.spare[i] * self.system.factor[j * p + j]
        self.select_below(limit * limit * self.rough_median(self.squares))
        return True

    cdef void search(self, Py_ssize_t count, double* thetas, double* out) noexcept nogil:
        # The two best S-estimates, from `count` starts: least squares on all the rows, on the
        # central ones, on those central in each predictor, and then exact fits.
        cdef Py_ssize_t _, k, best, p = self.p, central = min(p, MOST_CENTRAL)
        cdef double* scales = thetas + count * p
        cdef bint found
        for k in range(count):
            if k == 1:
                self.select_central(1, p)
            elif 1 < k <= central:
                self.select_central(k - 1, k - 1)
            if k <= central:
                self.sum_moments(self.current if k else self.weights)
                found = self.solve_moments(thetas + k * p)
            else:
                found = self.fit_drawn_rows(k, thetas + k * p)
            scales[k] = INFINITY
            if found:
                scales[k] = self.concentrate(thetas + k * p, 0, 1 + (k <= central))
        for _ in range(FINALISTS):  # polish the best, and mark them by a negative sign
            best = least(scales, count, 1)
            if best >= 0:
                scales[best] = self.concentrate(thetas + best * p, scales[best], 4)
                scales[best] = -self.rescale(thetas + best * p, scales[best], 2)
        fill(out, NAN, 2 * p)
        for k in range(2):
            best = least(scales, count, -1)
            if best >= 0:
                memcpy(out + k * p, thetas + best * p, p * sizeof(double))
                scales[best] = INFINITY

    cdef void guard(self, double* pair, double* theta) noexcept nogil:
        # A cluster far out in x can give a flat line the least scale. Fit the main cloud alone,
        # and put that first unless the best fit so far suits the main cloud about as well.
        cdef Py_ssize_t j, p = self.p
        cdef double* everything = self.weights
        cdef double mass = self.mass, own, other
        if not self.select_without_leverage():
            return
        self.weights = self.spare + self.stride
        memcpy(self.weights, self.current, self.strips * LANES * sizeof(double))
        self.mass = dot(self.weights, self.columns[0], self.strips)
        self.sum_moments(self.weights)
        if self.mass < mass and self.mass > 2 * p * self.per_row and self.solve_moments(theta):
            own = self.rescale(theta, self.concentrate(theta, 0, 5), 4)
            other = self.rescale(pair, own, 8)
            # A likelihood ratio, against about the 99 % point of a chi-square with p degrees.
            if self.mass / self.per_row * vector_log(other / own) > 2 * p + 4:
                for j in range(p):
                    pair[j], pair[p + j] = theta[j], pair[j]
            elif own < other:
                memcpy(pair + p, theta, p * sizeof(double))
        self.weights, self.mass = everything, mass

    def high_breakdown(self, const Py_ssize_t[::1] problems, Py_ssize_t draws):
        """Return two resistant fits to each problem, the likelier first; NaN for none."""
        result = np.empty((problems.shape[0], 2, self.p))
        cdef double[:, :, ::1] out = result
        cdef double* thetas = self.doubles((draws + self.p + 1) * (self.p + 1))
        cdef Py_ssize_t k
        with nogil:
            for k in range(problems.shape[0]):
                self.load(problems[k])
                self.per_row = self.data.totals[2 * problems[k] + 1]
                self.rank_rows()
                self.search(draws + 1 + min(self.p, MOST_CENTRAL), thetas, &out[k, 0, 0])
                self.guard(&out[k, 0, 0], thetas)
        return result


cdef Py_ssize_t least(const double* values, Py_ssize_t n, double sign) noexcept nogil:
    # The index of the smallest in size among the finite values of that sign, or -1.
    cdef Py_ssize_t i, best = -1
    for i in range(n):
        if 0 < sign * values[i] < (INFINITY if best < 0 else sign * values[best]):
            best = i
    return best
