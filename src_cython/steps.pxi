# Newton steps for a batch of tasks, from their sums. gls.solver decides how far to take them.
#
# The groups' sigmas make the Hessian an arrowhead. A Schur complement removes them, so that a step
# costs time in proportion to their number.

cdef double ROUNDING = 4e-15  # a relative step this short, 18 units in the last place, is no step

cdef enum:  # what `solve` measures; gls.solver.iteration.Step describes them
    STEP_FALL
    STEP_LENGTH
    STEP_SIGMA_LENGTH
    STEP_ROOM
    STEP_DEFINITE
    STEP_SIZE
    STEP_RISE
    STEP_MEASURES


@cython.final
cdef class Steps(Scratch):
    """Each task's accepted point and its step. It first moves theta within the limits.

    No log sigma's own step is longer than `sigma_reach`, which is 0 to hold them, and none is led
    below `least_log_sigma`. Lengths are relative to 1 + |theta|, or to `largest_size` if less.
    """

    cdef Sums sums
    cdef System system
    cdef Py_ssize_t p
    cdef double sigma_reach, least_log_sigma, largest_size
    cdef double[:, ::1] points, steps_view  # theta, then the log sigmas
    cdef double* reduced  # the gradient and then the Hessian, in theta alone
    cdef double* flexibility  # for each sigma: 1 / curvature, or 0 if it is held
    cdef readonly object steps, feasible

    def __init__(self, Sums sums, double sigma_reach, double least_log_sigma, double largest_size):
        cdef Py_ssize_t task, p = sums.data.p, sigmas = sums.log_sigmas.shape[1]
        cdef Limits limits
        self.sums, self.p, self.system = sums, p, new_system(self, p)
        self.sigma_reach, self.least_log_sigma = sigma_reach, least_log_sigma
        self.largest_size = largest_size
        self.points = np.empty((sums.n_tasks, p + sigmas))
        self.steps_view = self.steps = np.empty((sums.n_tasks, p + sigmas))
        self.reduced, self.flexibility = self.doubles(p + p * p), self.doubles(sigmas)
        self.feasible = np.arange(sums.n_tasks)
        if sums.data.limits.count or sums.data.limits.lower != NULL:
            met = np.empty(sums.n_tasks, bool)
            for task in range(sums.n_tasks):
                limits = limits_of(&sums.data, sums.owners[task])
                met[task] = make_feasible(&self.system, &limits, &sums.theta_view[task, 0])
            self.feasible = self.feasible[met]

    cdef inline void eliminate_sigmas(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t g, j, p = self.p
        cdef const double* record
        cdef double curvature, factor
        memcpy(self.reduced, &self.sums.totals_view[task, 1], (p + p * p) * sizeof(double))
        for g in range(self.sums.n_sigmas(task)):
            record, self.flexibility[g] = &self.sums.records_view[task, g, 0], 0
            if self.sigma_reach == 0 or (
                self.sums.log_sigmas[task, g] < self.least_log_sigma and record[SLOPE] > 0
            ):
                continue
            # A sigma far from its best takes a short step, without holding up the others.
            curvature = max(record[CURVATURE], fabs(record[SLOPE]) / self.sigma_reach)
            if curvature > 0:  # or the group has no rows
                self.flexibility[g] = 1 / curvature
                for j in range(p):
                    factor = -record[CROSS + j] * self.flexibility[g]
                    self.reduced[j] += factor * record[SLOPE]
                    add_multiple(self.reduced + p + j * p, factor, record + CROSS, p)

    cdef inline void solve_task(self, Py_ssize_t task, double reach, double* out) noexcept nogil:
        cdef Py_ssize_t g, j, p = self.p
        cdef Limits limits = limits_of(&self.sums.data, self.sums.owners[task])
        cdef double* theta = &self.points[task, 0]
        cdef double* step = &self.steps_view[task, 0]
        cdef const double* record
        for j in range(p):
            theta[j] = self.sums.theta_view[task, j]
        out[STEP_SIZE] = largest(theta, p)
        cdef double unit = min(1 + out[STEP_SIZE], self.largest_size)
        self.eliminate_sigmas(task)
        out[STEP_DEFINITE] = newton_direction(
            &self.system, &limits, theta, self.reduced, self.reduced + p, reach * unit, step)
        if largest(step, p) < ROUNDING * (1 + out[STEP_SIZE]) and isfinite(inner(step, step, p)):
            fill(step, 0, p)
        out[STEP_FALL] = -inner(self.reduced, step, p)
        out[STEP_LENGTH] = largest(step, p) / unit
        out[STEP_ROOM], out[STEP_SIGMA_LENGTH] = room(&limits, theta, step, p), 0
        out[STEP_RISE] = INFINITY if self.system.forbidden else 0
        for j in range(p):
            out[STEP_RISE] += theta[j] * inner(self.reduced + p + j * p, theta, p)
        for g in range(self.sums.n_sigmas(task)):
            record = &self.sums.records_view[task, g, 0]
            theta[p + g], step[p + g] = self.sums.log_sigmas[task, g], 0
            if self.flexibility[g]:
                out[STEP_FALL] += self.flexibility[g] * record[SLOPE] * record[SLOPE]
                step[p + g] = -self.flexibility[g] * (
                    record[SLOPE] + inner(record + CROSS, step, p))
                out[STEP_SIGMA_LENGTH] = max(out[STEP_SIGMA_LENGTH], fabs(step[p + g]))

    def solve(self, const Py_ssize_t[::1] tasks, const double[::1] reaches):
        """Accept the points that some tasks were last summed at; find and measure their steps.

        Where the Hessian is not definite, the step is damped to about the task's reach.
        """
        result = np.empty((STEP_MEASURES, tasks.shape[0]))
        cdef double[:, ::1] out = result
        if tasks.shape[0] * self.p < WORTH_RELEASING // LANES:
            self.solve_tasks(tasks, reaches, out)
        else:
            with nogil:
                self.solve_tasks(tasks, reaches, out)
        return result

    cdef void solve_tasks(
        self, const Py_ssize_t[::1] tasks, const double[::1] reaches, double[:, ::1] out
    ) noexcept nogil:
        cdef double measures[STEP_MEASURES]
        cdef Py_ssize_t j, k
        for k in range(tasks.shape[0]):
            self.solve_task(tasks[k], reaches[k], measures)
            for j in range(STEP_MEASURES):
                out[j, k] = measures[j]

    def move(self, const Py_ssize_t[::1] tasks, const double[::1] fractions):
        """Put some tasks at a fraction of their steps from their accepted points."""
        cdef Py_ssize_t g, k, task, p = self.p
        cdef Limits limits
        for k in range(tasks.shape[0]):
            task = tasks[k]
            limits = limits_of(&self.sums.data, self.sums.owners[task])
            if fractions[k] == 0:  # the step may not be finite
                fill(&self.steps_view[task, 0], 0, self.steps_view.shape[1])
            move(&self.sums.theta_view[task, 0], &limits, &self.points[task, 0], fractions[k],
                 &self.steps_view[task, 0], p)
            for g in range(self.sums.n_sigmas(task)):
                self.sums.log_sigmas[task, g] = (
                    self.points[task, p + g] + fractions[k] * self.steps_view[task, p + g])
