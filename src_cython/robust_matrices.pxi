# Algebra on stacks of small matrices, a vector's width of them at a time. Nothing here raises: a
# matrix that has no answer gives NaN or infinity, and leaves its neighbours alone.

cdef enum:
    MOST_SWEEPS = 30  # Jacobi's method converges quadratically, in under ten for 200 columns


cdef inline void load_lanes(
    Vector* lanes, const double* matrices, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    # The last matrix fills any spare lanes.
    cdef Py_ssize_t j, lane
    for lane in range(WIDTH):
        for j in range(size):
            (<double*> lanes)[j * WIDTH + lane] = matrices[min(lane, count - 1) * size + j]


cdef inline void store_lanes(
    const Vector* lanes, double* matrices, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t j, lane
    for lane in range(min(count, WIDTH)):
        for j in range(size):
            matrices[lane * size + j] = (<const double*> lanes)[j * WIDTH + lane]


def invert(const double[:, :, ::1] matrices):
    """Return the inverses, by Gauss and Jordan's method without pivoting: for definite matrices."""
    cdef Py_ssize_t i, j, c, first = 0, count = matrices.shape[0], k = matrices.shape[1]
    result = np.empty((count, k, k))
    cdef double[:, :, ::1] out = result
    cdef Scratch scratch = Scratch()
    cdef Vector* a = new_vectors(scratch, k * k)
    cdef Vector pivot, factor
    with nogil:
        while k > 0 and first < count:
            load_lanes(a, &matrices[first, 0, 0], count - first, k * k)
            for c in range(k):
                pivot = (ZEROS + 1) / a[c * k + c]
                a[c * k + c] = ZEROS + 1
                for j in range(k):
                    a[c * k + j] *= pivot
                for i in range(k):
                    if i != c:
                        factor, a[i * k + c] = a[i * k + c], ZEROS
                        for j in range(k):
                            a[i * k + j] -= factor * a[c * k + j]
            store_lanes(a, &out[first, 0, 0], count - first, k * k)
            first += WIDTH
    return result


cdef inline void whiten(Vector* a, Vector* b, Vector* axes, Py_ssize_t k) noexcept nogil:
    # Row and column operations that make `b` the identity, done to `a` too, and kept in `axes`.
    cdef Py_ssize_t i, j, c, lane
    cdef Vector factor
    cdef double* parts = <double*> &factor
    for c in range(k):
        factor = b[c * k + c]
        for lane in range(WIDTH):
            parts[lane] = 1 / sqrt(parts[lane])
        for j in range(k):
            a[c * k + j] *= factor
            b[c * k + j] *= factor
            axes[c * k + j] *= factor
        for j in range(k):
            a[j * k + c] *= factor
        for i in range(c + 1, k):
            factor = b[c * k + i]
            for j in range(k):
                a[i * k + j] -= factor * a[c * k + j]
                b[i * k + j] -= factor * b[c * k + j]
                axes[i * k + j] -= factor * axes[c * k + j]
            for j in range(k):
                a[j * k + i] -= factor * a[j * k + c]


cdef inline void rotate(
    Vector* a, Vector* axes, Py_ssize_t p, Py_ssize_t q, Py_ssize_t k
) noexcept nogil:
    # Jacobi's rotation, which zeroes a[p, q].
    cdef Vector one, other, cosine, sine, off = a[p * k + q], gap = a[q * k + q] - a[p * k + p]
    cdef Vector tangent = gap * gap + 4 * off * off + 1e-300
    cdef double* tangents = <double*> &tangent
    cdef const double* gaps = <const double*> &gap
    cdef Py_ssize_t j, lane
    for lane in range(WIDTH):
        tangents[lane] = gaps[lane] + copysign(sqrt(tangents[lane]), gaps[lane])
    tangent = 2 * off / tangent
    cosine = 1 + tangent * tangent
    for lane in range(WIDTH):
        (<double*> &cosine)[lane] = 1 / sqrt((<double*> &cosine)[lane])
    sine = tangent * cosine
    a[p * k + p] -= tangent * off
    a[q * k + q] += tangent * off
    a[p * k + q] = a[q * k + p] = ZEROS
    for j in range(k):
        if j != p and j != q:
            one, other = a[p * k + j], a[q * k + j]
            a[p * k + j] = a[j * k + p] = cosine * one - sine * other
            a[q * k + j] = a[j * k + q] = sine * one + cosine * other
        one, other = axes[p * k + j], axes[q * k + j]
        axes[p * k + j], axes[q * k + j] = cosine * one - sine * other, sine * one + cosine * other


cdef inline bint is_diagonal(const Vector* a, Py_ssize_t k, double tolerance) noexcept nogil:
    cdef Vector total = ZEROS
    cdef Py_ssize_t i, j
    for i in range(k):
        for j in range(i):
            total += a[i * k + j] * a[i * k + j]
    for i in range(WIDTH):
        if (<const double*> &total)[i] > tolerance * tolerance:
            return False
    return True


def joint_axes(const double[:, :, ::1] parts, const double[:, :, ::1] wholes, double tolerance):
    """Return the values and the axes V, as rows, with V whole V' = 1 and V part V' diagonal."""
    cdef Py_ssize_t _, p, q, first = 0, count = parts.shape[0], k = parts.shape[1]
    result = np.empty((count, k)), np.empty((count, k, k))
    cdef double[:, ::1] values = result[0]
    cdef double[:, :, ::1] out = result[1]
    cdef Scratch scratch = Scratch()
    cdef Vector* a = new_vectors(scratch, 3 * k * k)
    cdef Vector* b = a + k * k
    cdef Vector* axes = b + k * k
    with nogil:
        while first < count:
            load_lanes(a, &parts[first, 0, 0], count - first, k * k)
            load_lanes(b, &wholes[first, 0, 0], count - first, k * k)
            for p in range(k * k):
                axes[p] = ZEROS + <double> (p % (k + 1) == 0)
            whiten(a, b, axes, k)
            for _ in range(MOST_SWEEPS):
                if is_diagonal(a, k, tolerance):
                    break
                for p in range(k):
                    for q in range(p + 1, k):
                        rotate(a, axes, p, q, k)
            for p in range(k):
                b[p] = a[p * k + p]
            store_lanes(b, &values[first, 0], count - first, k)
            store_lanes(axes, &out[first, 0, 0], count - first, k * k)
            first += WIDTH
    return result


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
