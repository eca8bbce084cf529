# The matrix algebra of each cell: one group of one task. gls.estimators.robust.cells has the
# formulas. Arrays run over cells, or over tasks where their name says so.


@cython.final
cdef class CellAlgebra(Scratch):
    """Works through some of the cells, a vector's width of them at a time."""

    cdef const Py_ssize_t[::1] chosen
    cdef Py_ssize_t groups, k, size, done
    cdef Py_ssize_t cells[WIDTH]  # at hand
    cdef Py_ssize_t tasks[WIDTH]
    cdef Vector* a  # room for five matrices
    cdef Vector* b
    cdef Vector* c
    cdef Vector* d
    cdef Vector* e

    def __init__(self, chosen, Py_ssize_t groups, Py_ssize_t k):
        self.chosen, self.groups, self.k, self.size = chosen, groups, k, k * k
        self.a = new_vectors(self, 5 * self.size)
        self.b, self.c = self.a + self.size, self.a + 2 * self.size
        self.d, self.e = self.a + 3 * self.size, self.a + 4 * self.size

    cdef inline bint next(self) noexcept nogil:
        cdef Py_ssize_t lane
        if self.done >= self.chosen.shape[0]:
            return False
        choose_lanes(self.cells, self.done, self.chosen.shape[0])
        for lane in range(WIDTH):
            self.cells[lane] = self.chosen[self.cells[lane]]
            self.tasks[lane] = self.cells[lane] // self.groups
        self.done += WIDTH
        return True

    def centre(self, const double[::1] gram, double[::1] spread):
        """Write the products of u about its mean, from those of (1, u, residual)."""
        cdef Py_ssize_t i, j, place, k = self.k, side = self.k + 2
        cdef const double* own
        cdef double* out
        cdef double mean
        with nogil:
            for place in range(self.chosen.shape[0]):
                own = &gram[self.chosen[place] * side * side]
                out = &spread[self.chosen[place] * self.size]
                for i in range(k if own[0] > 0 else 0):
                    mean = own[i + 1] / own[0]
                    for j in range(k):
                        out[i * k + j] = own[(i + 1) * side + j + 1] - mean * own[j + 1]

    def square_traces(
        self, const double[::1] task_metric, const double[::1] matrices,
        const double[::1] task_covariance, const double[::1] shares, double[:, ::1] out,
    ):
        """Write the traces of P and P^2, for P = M (H - share H V H). V may be None."""
        cdef Py_ssize_t i, j, k = self.k
        cdef Vector once, twice
        cdef bint has_covariance = task_covariance is not None
        with nogil:
            while self.next():
                load_lanes(self.a, &matrices[0], self.cells, self.size)
                if has_covariance:
                    load_lanes(self.b, &task_covariance[0], self.tasks, self.size)
                    load_lanes(self.d, &shares[0], self.cells, 1)
                    product(self.c, self.a, self.b, k, False)
                    product(self.b, self.c, self.a, k, False)
                    for i in range(self.size):
                        self.a[i] -= self.d[0] * self.b[i]
                load_lanes(self.b, &task_metric[0], self.tasks, self.size)
                product(self.c, self.b, self.a, k, False)
                once = twice = ZEROS
                for i in range(k):
                    once += self.c[i * k + i]
                    for j in range(k):
                        twice += self.c[i * k + j] * self.c[j * k + i]
                store_lanes(&once, &out[0, 0], self.cells, 1)
                store_lanes(&twice, &out[1, 0], self.cells, 1)

    def discount(
        self, const double[::1] information, const double[::1] score,
        const double[::1] task_variation, double[::1] less_information, double[::1] less_score,
    ):
        """Write (1 + H D)^-1 times the information H, and times the score."""
        cdef Py_ssize_t i, j, k = self.k
        with nogil:
            while self.next():
                load_lanes(self.a, &information[0], self.cells, self.size)
                load_lanes(self.b, &task_variation[0], self.tasks, self.size)
                product(self.c, self.a, self.b, k, False)
                for i in range(k):
                    self.c[i * k + i] += 1
                invert_lanes(self.c, k)
                product(self.b, self.c, self.a, k, False)
                store_lanes(self.b, &less_information[0], self.cells, self.size)
                load_lanes(self.a, &score[0], self.cells, k)
                for i in range(k):
                    self.b[i] = ZEROS
                    for j in range(k):
                        self.b[i] += self.c[i * k + j] * self.a[j]
                store_lanes(self.b, &less_score[0], self.cells, k)

    cdef inline void blend(
        self, Vector* out, const double* own, Vector factor, const double* of_tasks
    ) noexcept nogil:
        cdef Py_ssize_t i
        load_lanes(self.e, own, self.cells, self.size)
        load_lanes(out, of_tasks, self.tasks, self.size)
        for i in range(self.size):
            out[i] += factor * self.e[i]

    cdef void shrink(self, Vector chance, bint by_real_share) noexcept nogil:
        # From the spread S in `a` and the noise N in `b`, leave the shrinkage in `c`.
        cdef Py_ssize_t i, j, lane, k = self.k
        cdef double share, rise
        cdef double* factors = <double*> self.a
        for i in range(self.size):
            self.c[i] = self.a[i] - (1 + 2 * chance) * self.b[i]
        if all_definite(self.c, k):  # every axis counts in full, so none need be found
            if by_real_share:
                invert_lanes(self.a, k)
                product(self.c, self.b, self.a, k, False)
            for i in range(self.size):
                self.c[i] = -self.c[i] if by_real_share else ZEROS
            for i in range(k):
                self.c[i * k + i] += 1
            return
        for i in range(self.size):
            self.a[i] += self.b[i]
            self.c[i] = self.a[i]
        diagonalise(self.b, self.c, self.d, k)
        product(self.e, self.a, self.d, k, True)  # the inverse of the axes
        for i in range(k):
            for lane in range(WIDTH):
                share = (<double*> &self.b[i * k + i])[lane]  # the noise's, of spread plus noise
                rise = (1 - 2 * share) / (share * (<double*> &chance)[lane]) - 1
                rise = clip(rise, 0, 1) if share > 0 else 1
                factors[lane] = rise * rise * (3 - 2 * rise)
                if by_real_share and rise > 0:
                    factors[lane] *= (1 - 2 * share) / (1 - share)
            for j in range(k):
                self.d[i * k + j] *= self.a[0]
        product(self.c, self.e, self.d, k, False)

    def reliable(
        self, const double[::1] spread, const double[::1] noise, const double[:, ::1] factors,
        const double[::1] task_spread, const double[::1] task_noise, const double[::1] task_ridge,
        const double[::1] task_shared, bint by_real_share, double[::1] reliability,
        double[::1] information,
    ):
        """Write the reliability L, and L S L'. `factors` are of S, N and the ridge; then chance."""
        cdef Py_ssize_t i, k = self.k
        cdef Vector* own = new_vectors(self, 4)
        with nogil:
            while self.next():
                for i in range(4):
                    load_lanes(own + i, &factors[i, 0], self.cells, 1)
                self.blend(self.a, &spread[0], own[0], &task_spread[0])
                self.blend(self.b, &noise[0], own[1], &task_noise[0])
                load_lanes(self.c, &task_ridge[0], self.tasks, k)
                for i in range(k):
                    self.a[i * k + i] += own[2] * self.c[i]
                self.shrink(own[3], by_real_share)
                load_lanes(self.a, &task_shared[0], self.tasks, self.size)
                product(self.b, self.a, self.c, k, False)
                store_lanes(self.b, &reliability[0], self.cells, self.size)
                load_lanes(self.a, &spread[0], self.cells, self.size)
                product(self.c, self.b, self.a, k, False)
                product(self.a, self.c, self.b, k, True)
                store_lanes(self.a, &information[0], self.cells, self.size)
