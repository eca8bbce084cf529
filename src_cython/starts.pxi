# Starting points for the built-in models, from linear fits (of log y, for a power law).

# A Gram matrix squares its columns' collinearity, and its sums lose about 1e-13 to rounding.
cdef double COLLINEAR = 1e-11
cdef double CLOSE_ENOUGH = 0.01  # relatively, for a start: Newton's next step squares it
cdef double UNEVEN = 0.37  # any irregular step, so that a first guess has a part in every direction
# For least absolute deviations: floors that keep an exact row's weight finite, on its variance over
# the mean and on its miss; and the fall in the misses' mean log that is still progress.
cdef double LEAST_NOISE = 1e-8, LEAST_MISS = 1e-6, LEAST_PROGRESS = 0.005

cdef enum:
    MOST_REWEIGHTINGS = 60  # each about halves a wild row's say, so this outlasts one of 1e16
    # Rounds of inverse iteration. Each shrinks the error by the predictors' weakness, and where
    # that is near 1, further starts follow in any case.
    ORTHOGONAL_ROUNDS = 8
    DIRECTION_ROUNDS = 6


cdef class Starts(Scratch):
    """Linear fits to a compact copy of one problem after another."""

    cdef Data data
    cdef System system
    cdef Limits limits
    cdef object table
    cdef Py_ssize_t p, rows, strips, stride
    cdef const double** columns  # ones, the predictors, then y
    cdef const double** shifted
    cdef double* copy
    cdef double* weights
    cdef double* current  # the weights of the fit at hand
    cdef double* squares
    cdef double* noise  # each row's variances, summed as if every slope were 1
    cdef double* spare  # two columns
    cdef Vector* lanes
    cdef double* gram
    cdef double* moments  # of the columns with y, then of y with itself
    cdef double* errors  # mean variances: of y, then of each predictor
    cdef double* trial
    cdef double mass

    def __init__(self, table):
        self.table, self.data = table, read_table(table)
        cdef Py_ssize_t j, p = self.data.p
        self.p, self.stride = p, padded(table.most_rows) + LANES
        self.system = new_system(self, p)
        self.columns = self.pointers(2 * p + 2)
        self.shifted = self.columns + p + 1
        self.copy = self.doubles((p + 7) * self.stride)
        fill(self.copy, 1, self.stride)
        for j in range(p + 1):
            self.columns[j] = self.copy + j * self.stride
        self.weights = self.copy + (p + 1) * self.stride
        self.current = self.weights + self.stride
        self.squares = self.current + self.stride
        self.noise = self.squares + self.stride
        self.spare = self.noise + self.stride
        self.lanes = new_vectors(self, (p + 1) * (p + 2) // 2)
        self.gram = self.doubles(p * p + 4 * p + 1)
        self.moments = self.gram + p * p
        self.errors = self.moments + p + 1
        self.trial = self.errors + p

    cdef void load(self, Py_ssize_t problem) noexcept nogil:
        cdef const Data* data = &self.data
        cdef Py_ssize_t i, j, k, segment, start, size, n = 0
        cdef double* y = self.copy + self.p * self.stride
        cdef const double* variances
        cdef double total
        cdef bint to_relative = data.link == EXPONENTIAL and not data.y_error_is_relative
        cdef bint to_absolute = data.link == IDENTITY and data.y_error_is_relative
        self.limits = limits_of(data, problem)
        fill(self.errors, 0, self.p)
        for segment in range(data.segments[problem], data.segments[problem + 1]):
            start, size = data.starts[segment], data.sizes[segment]
            for j in range(self.p):
                memcpy(self.copy + (j + 1) * self.stride + n,
                       data.columns + j * data.stride + start, padded(size) * sizeof(double))
            for i in range(size):
                self.weights[n + i] = 1 if data.weights == NULL else data.weights[start + i]
            fill(self.noise + n, 0, size + LANES)
            for k in range(data.n_terms):
                if data.terms[k].first != data.terms[k].second:
                    continue
                if data.terms[k].column < 0:
                    fill(self.spare, data.levels[segment * data.n_terms + k], size)
                else:
                    variances = data.columns + data.terms[k].column * data.stride + start
                    memcpy(self.spare, variances, size * sizeof(double))
                if k == 0 and to_relative:
                    for i in range(size):
                        self.spare[i] /= y[n + i] * y[n + i]
                if k == 0 and to_absolute:
                    for i in range(size):
                        self.spare[i] *= y[n + i] * y[n + i]
                add_multiple(self.noise + n, 1, self.spare, size)
                self.errors[data.terms[k].first] += inner(self.spare, self.weights + n, size)
            n += size
        self.rows, self.strips = n, max(padded(n) // LANES, 1)
        for j in range(1, self.p + 2):
            fill(self.copy + j * self.stride + n, j <= self.p, self.strips * LANES - n)
        if data.link == EXPONENTIAL:
            for i in range(self.strips * LANES):
                y[i] = vector_log(y[i])
        self.mass = dot(self.weights, self.copy, self.strips)
        total = 1 / self.mass
        for j in range(self.p):
            self.errors[j] *= total

    cdef void sum_moments(self, const double* weights) noexcept nogil:
        cdef Py_ssize_t j, strip = 0, p = self.p
        cdef Vector* lanes = self.lanes
        self.shifted[0] = ONES
        while strip < self.strips:
            for j in range(1, p + 1):
                self.shifted[j] = self.columns[j] + strip * LANES
            add_gram(self.lanes, weights + strip * LANES, self.shifted, p + 1,
                     min(self.strips - strip, BLOCK // LANES))
            strip += BLOCK // LANES
        for strip in range(p):
            for j in range(strip + 1):
                self.gram[strip * p + j] = self.gram[j * p + strip] = drain(lanes)
                lanes += 1
        for j in range(p + 1):
            self.moments[j] = drain(lanes + j)

    cdef bint solve_moments(self, double* theta) noexcept nogil:
        # Least squares within the equalities; false if the columns do not determine it.
        cdef Py_ssize_t j, p = self.p
        cdef double* step = self.trial + p
        fill(theta, 0, p)
        forbid(&self.system, &self.limits, theta)
        load_matrix(&self.system, self.gram)
        if not factorise(&self.system, 0, COLLINEAR):
            return False
        for j in range(p):
            step[j] = self.moments[j] - inner(self.gram + j * p, theta, p)
        solve(&self.system, step)
        add_multiple(theta, 1, step, p)
        return True

    cdef inline double gram_form(self, const double* theta) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.p):
            total += theta[j] * inner(self.gram + j * self.p, theta, self.p)
        return total

    cdef inline double misfit(self, const double* theta) noexcept nogil:
        return self.moments[self.p] - 2 * inner(theta, self.moments, self.p) + self.gram_form(theta)

    cdef void correct_for_errors(self, const double* plain, double* theta) noexcept nogil:
        # From the least-squares fit just solved to the orthogonal one, by inverse iteration.
        cdef Py_ssize_t _, j, p = self.p
        cdef double* step = self.trial + p
        cdef double variance, misfit = self.misfit(plain)
        for j in range(p):
            theta[j] = plain[j]
        for _ in range(ORTHOGONAL_ROUNDS):
            step[0], variance = 0, self.errors[0]
            for j in range(1, p):
                step[j] = self.errors[j] * theta[j]
                variance += step[j] * plain[j]
            if not fabs(variance) > 0:
                return
            solve(&self.system, step)
            for j in range(p):
                step[j] = plain[j] + misfit / variance * step[j] - theta[j]
            add_multiple(theta, 1, step, p)
            if largest(step, p) < CLOSE_ENOUGH * (1 + largest(theta, p)):
                return

    cdef double weakest_direction(self, const double* theta, double* direction) noexcept nogil:
        # The combination of predictors that varies least beside its errors, by inverse iteration,
        # scaled to add as much to sigma_mod^2 as it holds at `theta`. Returns the mean z^2 at
        # `theta` over that of the vertical plane along it: near 1, the two fit about as well.
        cdef Py_ssize_t _, j, p = self.p
        cdef double* image = self.trial + p
        cdef double noise = 0, variance = self.typical_variance(theta)
        for j in range(p):
            direction[j] = 1 + UNEVEN * j
        for _ in range(1 if p == 2 else DIRECTION_ROUNDS):
            for j in range(p):
                image[j] = self.errors[j] * direction[j] * (j > 0)
            solve(&self.system, image)
            noise = 0
            for j in range(1, p):
                noise += self.errors[j] * image[j] * image[j]
            noise = sqrt(variance / noise) if noise > 0 else 0
            for j in range(p):
                direction[j] = image[j] * noise
        return self.misfit(theta) / self.gram_form(direction) if noise > 0 else 0

    def least_squares(self, const Py_ssize_t[::1] problems):
        """Return each problem's ordinary fit, orthogonal fit and weakest direction, and how weak.

        Fourth come the multiples of each theta^2 in the mean sigma_mod^2 (the first is of 1), over
        that at the ordinary fit. All are NaN for an undetermined problem.
        """
        fits, weakness = np.empty((4, problems.shape[0], self.p)), np.zeros(problems.shape[0])
        cdef double[:, :, ::1] out = fits
        cdef double[::1] ratios = weakness
        cdef double variance
        cdef Py_ssize_t j, k
        with nogil:
            for k in range(problems.shape[0]):
                self.load(problems[k])
                self.sum_moments(self.weights)
                if self.solve_moments(&out[0, k, 0]):
                    self.correct_for_errors(&out[0, k, 0], &out[1, k, 0])
                    ratios[k] = self.weakest_direction(&out[1, k, 0], &out[2, k, 0])
                    variance = self.typical_variance(&out[0, k, 0])
                    for j in range(self.p):
                        out[3, k, j] = self.errors[j] / variance
                else:
                    for j in range(4):
                        fill(&out[j, k, 0], NAN, self.p)
        return fits, weakness

    cdef void fit_within_limits(self, Py_ssize_t problem, double* theta) noexcept nogil:
        self.load(problem)
        self.sum_moments(self.weights)
        if not (self.solve_moments(theta) and make_feasible(&self.system, &self.limits, theta)):
            fill(theta, NAN, self.p)

    cdef inline double typical_variance(self, const double* theta) noexcept nogil:
        cdef double variance = self.errors[0]
        cdef Py_ssize_t j
        for j in range(1, self.p):
            variance += self.errors[j] * theta[j] * theta[j]
        return variance

    cdef double capped_square(self, const double* theta, double cap) noexcept nogil:
        # The mean squared residual, with none counting for more than `cap` medians.
        cdef Py_ssize_t i, count = 0
        cdef double median, total = 0
        combine(self.squares, theta, self.columns, self.p, self.strips)
        for i in range(self.rows):
            self.squares[count] = fabs(self.columns[self.p][i] - self.squares[i])
            self.current[count] = self.weights[i]
            count += self.weights[i] > 0
        median = weighted_median(self.squares, self.current, count)
        for i in range(count):
            total += self.current[i] * min(self.squares[i], cap * median) ** 2
        return total / self.mass

    def against_ordinary(
        self, const Py_ssize_t[::1] problems, const double[:, ::1] theta, double cap
    ):
        """Return each law's mean sigma_mod^2, and squared residual, over its ordinary fit's.

        No residual counts for more than `cap` medians.
        """
        result = np.empty((2, problems.shape[0]))
        cdef double[:, ::1] out = result
        cdef double* ordinary = self.doubles(self.p)
        cdef double square = NAN
        cdef Py_ssize_t k
        with nogil:
            for k in range(problems.shape[0]):
                if k == 0 or problems[k] != problems[k - 1]:
                    self.fit_within_limits(problems[k], ordinary)
                    square = self.capped_square(ordinary, cap)
                out[0, k] = self.typical_variance(&theta[k, 0]) / self.typical_variance(ordinary)
                out[1, k] = self.capped_square(&theta[k, 0], cap) / square
        return result

    def least_absolute(self, const Py_ssize_t[::1] problems):
        """Return each problem's fit of least absolute deviations over errors, by reweighting."""
        result = np.empty((problems.shape[0], self.p))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t _, i, k
        cdef double miss, total, before
        with nogil:
            for k in range(problems.shape[0]):
                self.load(problems[k])
                miss = inner(self.noise, self.weights, self.rows) / self.mass
                if miss > 0:
                    for i in range(self.rows):
                        self.weights[i] *= inverse_root(self.noise[i] / miss + LEAST_NOISE)
                self.mass = dot(self.weights, self.copy, self.strips)
                self.sum_moments(self.weights)
                fill(&out[k, 0], NAN, self.p)
                before = INFINITY
                for _ in range(MOST_REWEIGHTINGS):
                    if not self.solve_moments(self.trial):
                        break
                    memcpy(&out[k, 0], self.trial, self.p * sizeof(double))
                    combine(self.squares, self.trial, self.columns, self.p, self.strips)
                    for i in range(self.strips * LANES):
                        miss = fabs(self.columns[self.p][i] - self.squares[i]) + LEAST_MISS
                        self.squares[i], self.current[i] = vector_log(miss), self.weights[i] / miss
                    # The misses' geometric mean shows progress that a wild row would hide.
                    total = dot(self.squares, self.weights, self.strips) / self.mass
                    if total > before - LEAST_PROGRESS:
                        break
                    before = total
                    self.sum_moments(self.current)
        return result
