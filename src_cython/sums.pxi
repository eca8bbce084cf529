# The objective, gradient and Hessian of a batch of tasks. A task is one problem at one point:
# a start, a bootstrap replicate and a member of fit_many are all tasks.

cdef enum:
    PIECE = 8192  # slots; pieces are added in order, so no result depends on the threads
    # Slots: less work than this, about 10 microseconds, is not worth another thread's turn.
    WORTH_RELEASING = 2048
    TASK_SLOTS = 32  # what starting a task costs


cdef class Workspace(Scratch):
    """What one thread needs to evaluate."""

    cdef Model model
    cdef Lanes lanes
    cdef double* piece

    def __init__(self, Sums sums, bint propagates):
        self.model = new_model(self, &sums.data, &sums.criterion, propagates)
        self.lanes = new_lanes(self, &self.model)
        self.piece = self.doubles(sums.piece_width)


@cython.final
cdef class Sums(Scratch):
    """Sums over rows for a batch of tasks, at the points held in `theta` and `log_sigmas`."""

    cdef Data data
    cdef Criterion criterion
    cdef bint propagates
    cdef Py_ssize_t n_tasks, width, most_rows
    cdef const Py_ssize_t[::1] owners
    cdef const double[:, ::1] weights, supplied
    cdef bint reweighted
    cdef double[:, ::1] theta_view, log_sigmas, totals_view
    cdef double[:, :, ::1] records_view
    cdef unsigned char[::1] keeps_view  # by task: the last second derivatives still serve
    cdef double* median_room
    cdef Workspace own
    cdef readonly Py_ssize_t piece_width
    cdef object table  # which the pointers in `data` lead into
    cdef readonly object totals, records, keeps_hessian

    def __init__(self, table, criterion, owners, theta, log_sigmas, weights=None):
        cdef Py_ssize_t task, slots = 0
        self.table, self.data = table, read_table(table)
        self.criterion = Criterion(
            criterion.kind, criterion.form, criterion.one_sigma, criterion.reweights,
            criterion.location_metric, criterion.scale_metric, criterion.cutoff)
        self.propagates = self.criterion.kind not in (SQUARES, BISQUARE)
        self.owners, self.theta_view, self.log_sigmas = owners, theta, log_sigmas
        self.reweighted = weights is not None
        if self.reweighted:
            self.weights = weights
        self.n_tasks = self.owners.shape[0]
        self.most_rows = table.most_rows
        self.width = 1 + self.data.p + self.data.p * self.data.p
        self.piece_width = self.width + CROSS + self.data.p
        self.totals_view = self.totals = np.empty((self.n_tasks, self.width))
        self.records_view = self.records = np.empty(
            (self.n_tasks, self.log_sigmas.shape[1], CROSS + self.data.p))
        self.keeps_view = self.keeps_hessian = np.zeros(self.n_tasks, bool)
        self.own = Workspace(self, self.propagates)
        if self.criterion.kind == BISQUARE:
            for task in range(self.n_tasks):
                slots = max(slots, self.last_slot(task) - self.first_slot(task))
            self.median_room = self.doubles(2 * (slots + 1))

    cdef inline Py_ssize_t first_segment(self, Py_ssize_t task) noexcept nogil:
        return self.data.segments[self.owners[task]]

    cdef inline Py_ssize_t last_segment(self, Py_ssize_t task) noexcept nogil:
        return self.data.segments[self.owners[task] + 1]

    cdef inline Py_ssize_t first_slot(self, Py_ssize_t task) noexcept nogil:
        return self.data.starts[self.first_segment(task)]

    cdef inline Py_ssize_t last_slot(self, Py_ssize_t task) noexcept nogil:
        return self.data.starts[self.last_segment(task)]

    cdef inline Py_ssize_t n_sigmas(self, Py_ssize_t task) noexcept nogil:
        return 1 if self.criterion.one_sigma else self.last_segment(task) - self.first_segment(task)

    cdef inline Py_ssize_t sigma_of(self, Py_ssize_t task, Py_ssize_t segment) noexcept nogil:
        return 0 if self.criterion.one_sigma else segment - self.first_segment(task)

    cdef inline Py_ssize_t segment_at(self, Py_ssize_t task, Py_ssize_t slot) noexcept nogil:
        return interval_of(
            self.data.starts, self.first_segment(task), self.last_segment(task), slot)

    cdef inline void aim(self, Model* model, Py_ssize_t task) noexcept nogil:
        model.theta = &self.theta_view[task, 0]
        if self.data.link == SUPPLIED and self.supplied.shape[1]:  # a subset may have no rows
            model.supplied, model.supplied_stride = &self.supplied[0, 0], self.supplied.shape[1]
            model.origin = self.first_slot(task)

    cdef inline Py_ssize_t enter_block(
        self, Model* model, Py_ssize_t task, Py_ssize_t segment, Py_ssize_t slot, Py_ssize_t end
    ) noexcept nogil:
        if self.reweighted:
            model.weights = &self.weights[task, slot - self.first_slot(task)]
        else:
            model.weights = weights_at(&self.data, segment, slot)
        return min(end - slot, BLOCK) // LANES

    cdef double median_miss(self, Py_ssize_t task) noexcept nogil:
        cdef Model* model = &self.own.model
        cdef Py_ssize_t segment, slot, end, strips, count = 0
        cdef double* weights = self.median_room + self.last_slot(task) - self.first_slot(task) + 1
        for segment in range(self.first_segment(task), self.last_segment(task)):
            slot, end = self.data.starts[segment], segment_end(&self.data, segment)
            while slot < end:
                strips = self.enter_block(model, task, segment, slot, end)
                count += collect_misses(
                    model, slot, strips, self.median_room + count, weights + count)
                slot += BLOCK
        return weighted_median(self.median_room, weights, count)

    cdef void begin_task(self, Py_ssize_t task) noexcept nogil:
        # Clear the sums, and find the sigmas that are not known yet (NaN).
        cdef Py_ssize_t g, segment
        cdef double* log_sigmas = &self.log_sigmas[task, 0]
        cdef bint keeps = self.keeps_view[task]
        fill(&self.totals_view[task, 0], 0, 1 + self.data.p if keeps else self.width)
        for g in range(self.n_sigmas(task)):
            fill(&self.records_view[task, g, 0], 0, CURVATURE if keeps else CROSS + self.data.p)
        self.aim(&self.own.model, task)
        if self.criterion.kind == BISQUARE:
            log_sigmas[0] = vector_log(
                max(self.median_miss(task) / NORMAL_MEDIAN_SIZE, LEAST_SPREAD))
        for g in range(self.n_sigmas(task)):
            segment = self.first_segment(task) + g
            if not isnan(log_sigmas[g]):
                continue
            if self.data.sizes[segment]:
                log_sigmas[g] = starting_sigma(&self.own.model, segment)
            elif self.criterion.one_sigma:
                log_sigmas[g] = 0

    cdef void sum_piece(
        self, Workspace space, Py_ssize_t task, Py_ssize_t piece, bint second, double* out
    ) noexcept nogil:
        # A segment that began in an earlier piece is not this piece's to write: its share goes
        # after the totals in `out`, for add_piece.
        cdef Model* model = &space.model
        cdef Py_ssize_t start, end, strips, g, slot = self.first_slot(task) + piece * PIECE
        cdef Py_ssize_t stop = min(slot + PIECE, self.last_slot(task))
        cdef Py_ssize_t segment = self.segment_at(task, slot)
        cdef double* record = out + self.width
        second = second and not self.keeps_view[task]
        fill(out, 0, self.piece_width)
        self.aim(model, task)
        while slot < stop:
            g = self.sigma_of(task, segment)
            start, end = slot, min(segment_end(&self.data, segment), stop)
            if start < end:
                enter_segment(model, segment)
                while slot < end:
                    strips = self.enter_block(model, task, segment, slot, end)
                    load_block(model, segment, slot, strips, self.log_sigmas[task, g],
                               slot == start, second)
                    add_block(model, &space.lanes, second, strips)
                    fetch_ahead(model)
                    slot += BLOCK
                fold_segment(model, segment, &space.lanes, second, out, record)
            segment += 1
            slot = self.data.starts[segment]
            if slot < stop and not self.criterion.one_sigma:
                record = &self.records_view[task, g + 1, 0]
        fold_common(model, &space.lanes, second, out)

    cdef void add_piece(
        self, Py_ssize_t task, Py_ssize_t piece, const double* sums
    ) noexcept nogil:
        cdef Py_ssize_t i, j, p = self.data.p
        cdef Py_ssize_t g = self.sigma_of(
            task, self.segment_at(task, self.first_slot(task) + piece * PIECE))
        cdef double* totals = &self.totals_view[task, 0]
        add_multiple(totals, 1, sums, 1 + p)
        for i in range(p):
            for j in range(p):
                totals[1 + p + i * p + j] += sums[1 + p + i * p + j] + sums[1 + p + j * p + i]
        add_multiple(&self.records_view[task, g, 0], 1, sums + self.width, CROSS + p)

    cdef inline Py_ssize_t count_pieces(self, Py_ssize_t task) noexcept nogil:
        return (self.last_slot(task) - self.first_slot(task) + PIECE - 1) // PIECE

    cdef void sum_task(self, Py_ssize_t task, bint second) noexcept nogil:
        cdef Py_ssize_t piece
        self.begin_task(task)
        for piece in range(self.count_pieces(task)):
            self.sum_piece(self.own, task, piece, second, self.own.piece)
            self.add_piece(task, piece, self.own.piece)

    cdef void sum_tasks(self, const Py_ssize_t[::1] tasks, bint second) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(tasks.shape[0]):
            self.sum_task(tasks[k], second)

    def lend_hessian(self):
        """Let reweighted tasks at one point take their first step with the table's Hessian."""
        with nogil:
            self.reweighted = False
            self.sum_task(0, True)
            self.reweighted = True
        self.totals[1:], self.records[1:] = self.totals[0], self.records[0]
        self.keeps_hessian.fill(True)

    def evaluate(self, bint second, const Py_ssize_t[::1] tasks):
        """Sum some tasks, with second derivatives if asked."""
        if tasks.shape[0] * (self.most_rows + TASK_SLOTS) < WORTH_RELEASING:
            self.sum_tasks(tasks, second)
        else:
            with nogil:
                self.sum_tasks(tasks, second)

    def supply(self, values):
        """Take a user function's values and derivatives, for the task to be used next."""
        self.supplied = values

    def begin(self, Py_ssize_t task):
        """Start on one task, to be summed in pieces; return their number."""
        with nogil:
            self.begin_task(task)
        return self.count_pieces(task)

    def sum_pieces(
        self, Py_ssize_t task, bint second, double[:, ::1] out, Py_ssize_t first, Py_ssize_t last
    ):
        """Sum some of a task's pieces into their rows of `out`. Threads may share the pieces."""
        cdef Workspace space = Workspace(self, self.propagates)
        cdef Py_ssize_t piece
        with nogil:
            for piece in range(first, last):
                self.sum_piece(space, task, piece, second, &out[piece, 0])

    def add_pieces(self, Py_ssize_t task, const double[:, ::1] pieces):
        """Finish a task from all its pieces."""
        cdef Py_ssize_t piece
        for piece in range(pieces.shape[0]):
            self.add_piece(task, piece, &pieces[piece, 0])
