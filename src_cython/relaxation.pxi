# Relaxation, for gls.estimators.robust alone. Its variances solve equations and minimise
# nothing, so no sum can judge a step; steps are limited, and shortened when they swing.

cdef struct Path:
    double value  # at the accepted point; infinite before the first
    double decrement  # the fall that the whole step promises to first order
    double fraction  # of the step being tried
    double radius  # the longest step allowed, relative to the size of theta

cdef enum Status:  # as in gls.estimators.robust
    RUNNING
    CONVERGED
    FAILED


cdef class Iteration(Scratch):
    """Each task's accepted point, and the step that it is trying."""

    cdef Sums sums
    cdef System system
    cdef Limits limits  # of the task at hand
    cdef Py_ssize_t p, size
    cdef double tolerance
    cdef signed char[::1] status_view
    cdef readonly object status
    cdef Path* paths
    cdef double* points
    cdef double* steps
    cdef double* spare

    def __init__(self, Sums sums, double tolerance):
        cdef Py_ssize_t task
        self.sums, self.tolerance, self.p = sums, tolerance, sums.data.p
        self.size = self.p + sums.log_sigmas.shape[1]
        self.status_view = self.status = np.zeros(sums.n_tasks, np.int8)
        self.system = new_system(self, self.p)
        self.paths = <Path*> self.take(sums.n_tasks * sizeof(Path))
        self.points = self.doubles((2 * sums.n_tasks + 1) * self.size)
        self.steps = self.points + sums.n_tasks * self.size
        self.spare = self.steps + sums.n_tasks * self.size
        fill(self.steps, 0, sums.n_tasks * self.size)
        for task in range(sums.n_tasks):
            self.paths[task] = Path(INFINITY, 0, 1, 1)
            self.limits = limits_of(&sums.data, sums.owners[task])
            if not make_feasible(&self.system, &self.limits, &sums.theta_view[task, 0]):
                self.status_view[task] = FAILED

    cdef Status advance(self, Py_ssize_t task) noexcept nogil:
        return FAILED

    cdef inline void try_step(self, Py_ssize_t task) noexcept nogil:
        cdef const double* point = self.points + task * self.size
        cdef const double* step = self.steps + task * self.size
        cdef double fraction = self.paths[task].fraction
        cdef Py_ssize_t g
        move(&self.sums.theta_view[task, 0], &self.limits, point, fraction, step,
             self.p)
        for g in range(self.sums.n_sigmas(task)):
            self.sums.log_sigmas[task, g] = point[self.p + g] + fraction * step[self.p + g]

    cdef inline const double* accept(self, Py_ssize_t task) noexcept nogil:
        cdef double* point = self.points + task * self.size
        cdef Py_ssize_t j
        self.paths[task].value = self.sums.totals_view[task, 0]
        for j in range(self.p):
            point[j] = self.sums.theta_view[task, j]
        for j in range(self.sums.n_sigmas(task)):
            point[self.p + j] = self.sums.log_sigmas[task, j]
        return point

    cdef inline double direct(
        self, Py_ssize_t task, const double* gradient, double reach, double* step, bint* definite
    ) noexcept nogil:
        # Write the step in theta, and return its length relative to theta. The Hessian follows
        # the gradient in memory.
        cdef const double* theta = self.points + task * self.size
        cdef double size = 1 + largest(theta, self.p), rounding = ROUNDING * size
        if self.sums.data.link == SUPPLIED:  # a position far from zero is no scale for the steps
            size = min(size, 100)
        definite[0] = newton_direction(
            &self.system, &self.limits, theta, gradient, gradient + self.p,
            reach * self.paths[task].radius * size, step)
        if largest(step, self.p) < rounding and isfinite(inner(step, step, self.p)):
            fill(step, 0, self.p)
        return largest(step, self.p) / size

    cdef inline bint is_flat(
        self, const double* theta, const double* hessian, double magnitude
    ) noexcept nogil:
        # Where the sum levels off, rounding can pass for a minimum.
        cdef double rise = 0
        cdef Py_ssize_t j
        if largest(theta, self.p) < 1e3 or self.system.forbidden:
            return False
        for j in range(self.p):
            rise += theta[j] * inner(hessian + j * self.p, theta, self.p)
        return rise < 1e-9 * magnitude

    cdef Py_ssize_t advance_all(self) noexcept nogil:
        cdef Py_ssize_t task, running = 0
        for task in range(self.sums.n_tasks):
            if self.status_view[task] == RUNNING:
                self.limits = limits_of(&self.sums.data, self.sums.owners[task])
                self.status_view[task] = self.advance(task)
                running += self.status_view[task] == RUNNING
        return running

    def step(self):
        """Move each running task to its next trial point; return how many still run."""
        cdef Py_ssize_t running
        with nogil:
            running = self.advance_all()
        return running

    def finish(self):
        """Leave unverified tasks at their best points; return every task's value."""
        cdef Py_ssize_t task
        values = np.empty(self.sums.n_tasks)
        cdef double[::1] out = values
        for task in range(self.sums.n_tasks):
            out[task] = self.paths[task].value
            if self.status_view[task] != CONVERGED and out[task] < INFINITY:
                self.limits = limits_of(&self.sums.data, self.sums.owners[task])
                self.paths[task].fraction = 0
                fill(self.steps + task * self.size, 0, self.size)
                self.try_step(task)
        return values


cdef inline double damp(
    double share, const double* step, const double* previous, Py_ssize_t n, double taken
) noexcept nogil:
    # Halve the share of a step that undoes most of the last one, of which `previous` is the part
    # `taken`; otherwise let it recover.
    if taken * inner(step, previous, n) < -0.5 * inner(previous, previous, n):
        return 0.5 * share
    return min(1.2 * share, 1)


cdef class Relaxation(Iteration):
    """Solves for theta and the scales together, or for theta while the scales are held.

    Given each task's `pooled` scatter, it holds theta and solves for each group's instead.
    """

    cdef bint holds_theta, holds_scales
    cdef const double[::1] pooled
    cdef double* changes  # for each task, the size of its last step
    cdef double* shares  # for each scale, the share of its step that is taken

    def __init__(self, Sums sums, double tolerance, bint holds_scales, pooled):
        Iteration.__init__(self, sums, tolerance)
        self.holds_theta, self.holds_scales, self.pooled = pooled is not None, holds_scales, pooled
        self.changes = self.doubles(sums.n_tasks * (1 + self.size))
        self.shares = self.changes + sums.n_tasks
        fill(self.changes, 1, sums.n_tasks * (1 + self.size))
        if self.holds_theta:  # so no Hessian is needed
            sums.totals.fill(0)
            sums.records.fill(0)
            sums.keeps_hessian.fill(True)

    cdef double step_scatter(self, Py_ssize_t task, double* steps) noexcept nogil:
        # Newton's step on each scatter equation, then partial pooling. Returns the largest
        # change, relative to the whole variance of the rows concerned.
        cdef const Criterion* criterion = &self.sums.criterion
        cdef const double* scales = &self.sums.log_sigmas[task, 0]
        cdef const double* record
        cdef const double* previous = self.steps + task * self.size + self.p
        cdef double* shares = self.shares + task * self.size
        cdef double rows, variance, share, lowest, longest = 0
        cdef Py_ssize_t g
        for g in range(self.sums.n_sigmas(task)):
            record = &self.sums.records_view[task, g, 0]
            if not record[INFORMATION] > 0:  # no row is within the window
                if not self.holds_theta:
                    return NAN
                steps[g] = self.pooled[task] - scales[g]
                continue
            rows = self.sums.count_rows(task, record[KEPT])
            variance = sqrt(record[KEPT] / record[INFORMATION])
            steps[g] = record[SLOPE] / scatter_slope(criterion, record, rows)
            if self.holds_theta:  # in logs, so that quiet and noisy groups are drawn alike
                share = pooling(rows)
                steps[g] = (1 - share) * steps[g] + share * variance * vector_log(
                    max(variance - scales[g], 0) / variance + self.pooled[task] / variance)
            # Not straight to zero: theta must keep up, or the most precise rows leave the window.
            lowest = 0.03 * scales[g] if scales[g] > 0.01 * variance else 0
            steps[g] = max(steps[g], max(lowest, LEAST_VARIANCE) - scales[g])
            steps[g] = clip(steps[g], -0.6 * variance, 3 * variance)
            longest = max(longest, fabs(steps[g]) / variance)
            shares[g] = damp(shares[g], steps + g, previous + g, 1, shares[g])
            steps[g] *= shares[g]
            add_multiple(&self.sums.totals_view[task, 1], steps[g], record + CROSS, self.p)
        return longest

    cdef Status advance(self, Py_ssize_t task) noexcept nogil:
        cdef Path* path = self.paths + task
        cdef Py_ssize_t j, size = self.p + self.sums.n_sigmas(task)
        cdef double* previous = self.steps + task * self.size
        cdef double* step = self.spare
        cdef const double* gradient = &self.sums.totals_view[task, 1]
        cdef double mass = self.sums.data.totals[2 * self.sums.owners[task]]
        cdef const Criterion* criterion = &self.sums.criterion
        cdef double length = 0, longest = 0
        cdef bint definite = True
        # The robust sum must fall, but for what the change of scatter explains.
        cdef double rise = self.sums.totals_view[task, 0] - path.value
        cdef bint judged = criterion.kind == ROBUST and criterion.form != RELATIVE
        judged = judged and not self.holds_theta
        if isnan(rise) or rise == INFINITY or (judged and rise > path.fraction * path.decrement):
            if path.value == INFINITY or path.fraction < 1e-6:
                return FAILED
            path.fraction *= 0.25
            self.sums.keeps_view[task] = self.holds_theta
            self.try_step(task)
            return RUNNING
        cdef const double* theta = self.accept(task)
        fill(step, 0, size)
        if criterion.kind == ROBUST and not self.holds_scales:
            longest = self.step_scatter(task, step + self.p)
        # While the scatter is far off, outliers may be in the window: let it settle first.
        if not self.holds_theta and longest < 0.25:
            length = self.direct(task, gradient, 0.05, step, &definite)
        # About the root-mean-square change of the standardised residuals.
        cdef double shift = sqrt(fabs(inner(gradient, step, self.p)) / mass)
        if not isfinite(shift + longest) or largest(theta, self.p) > 1e100:
            return FAILED
        path.radius = damp(path.radius, step, previous, self.p, 1)
        for j in range(size):
            previous[j] = step[j]
        path.fraction = min(room(&self.limits, theta, step, self.p), path.radius)
        if criterion.kind == ROBUST or self.sums.data.link != IDENTITY:
            path.fraction = min(path.fraction, 0.7 / shift, 0.25 / length)
        path.decrement = mass * (3 * longest + 1e-3)
        # Settling is linear in any case, so near its end the Hessian need not be exact.
        self.sums.keeps_view[task] = self.holds_theta or (
            criterion.kind == ROBUST and self.p > 3 and definite and path.fraction == 1
            and max(shift, longest) < min(0.03, 0.2 * self.changes[task]))
        self.changes[task] = max(shift, longest)
        self.try_step(task)
        if max(shift, longest) < self.tolerance and length < 1e-3:
            definite = definite and not self.is_flat(theta, gradient + self.p, mass)
            return CONVERGED if definite else FAILED
        return RUNNING
