# Medians by group, and steps within the equalities and bounds, for a batch of tasks.


def medians(const double[::1] values, const double[::1] weights, const Py_ssize_t[::1] edges):
    """Return the weighted median between each two edges; NaN where no value has weight."""
    cdef Py_ssize_t i, k, count, longest = 1
    for k in range(edges.shape[0] - 1):
        longest = max(longest, edges[k + 1] - edges[k])
    result = np.empty(edges.shape[0] - 1)
    cdef double[::1] out = result
    cdef Scratch scratch = Scratch()
    cdef double* room = scratch.doubles(2 * longest)
    with nogil:
        for k in range(out.shape[0]):
            count = 0
            for i in range(edges[k], edges[k + 1]):
                room[count], room[longest + count] = values[i], weights[i]
                count += weights[i] > 0
            out[k] = weighted_median(room, room + longest, count)
    return result


def limited_steps(
    table, const Py_ssize_t[::1] owners, double[:, ::1] theta, const double[:, ::1] gradient,
    const double[:, :, ::1] hessian, const double[::1] reaches,
):
    """Return Newton's steps within the equalities and bounds, and which Hessians are definite.

    The others' steps are damped to about their reach.
    """
    cdef Data data = read_table(table)
    cdef Py_ssize_t j, task, p = data.p
    result = np.empty((owners.shape[0], p)), np.empty(owners.shape[0], bool)
    cdef double[:, ::1] steps = result[0]
    cdef unsigned char[::1] definite = result[1].view(np.uint8)
    cdef Scratch scratch = Scratch()
    cdef System system = new_system(scratch, p)
    cdef double* step = scratch.doubles(p)
    cdef const double* here
    cdef Limits limits
    with nogil:
        for task in range(owners.shape[0]):
            limits, here = limits_of(&data, owners[task]), &theta[task, 0]
            definite[task] = newton_direction(
                &system, &limits, here, &gradient[task, 0], &hessian[task, 0, 0], reaches[task],
                step)
            move(&steps[task, 0], &limits, here, room(&limits, here, step, p), step, p)
            for j in range(p):
                steps[task, j] -= here[j]
    return result


def move_within_limits(table, const Py_ssize_t[::1] owners, double[:, ::1] theta):
    """Move each theta onto its problem's equalities, and within its bounds."""
    cdef Data data = read_table(table)
    cdef Scratch scratch = Scratch()
    cdef System system = new_system(scratch, data.p)
    cdef Limits limits
    cdef Py_ssize_t task
    for task in range(owners.shape[0]):
        limits = limits_of(&data, owners[task])
        make_feasible(&system, &limits, &theta[task, 0])
