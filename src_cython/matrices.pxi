# Algebra on stacks of small matrices, a vector's width of them at a time. Nothing here raises: a
# matrix that has no answer gives NaN or infinity, and leaves its neighbours alone.

cdef enum:
    MOST_SWEEPS = 30  # Jacobi's method converges quadratically, in under ten for 200 columns

cdef double DIAGONAL = 1e-11  # what it may leave off the diagonal; its last sweep leaves far less


cdef inline void choose_lanes(
    Py_ssize_t* places, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    # The last matrix fills any spare lanes.
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        places[lane] = min(first + lane, last - 1)


cdef inline void load_lanes(
    Vector* lanes, const double* stack, const Py_ssize_t* places, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t j, lane
    for lane in range(WIDTH):
        for j in range(size):
            (<double*> lanes)[j * WIDTH + lane] = stack[places[lane] * size + j]


cdef inline void store_lanes(
    const Vector* lanes, double* stack, const Py_ssize_t* places, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t j, lane
    for lane in range(WIDTH):
        for j in range(size):
            stack[places[lane] * size + j] = (<const double*> lanes)[j * WIDTH + lane]


cdef void product(
    Vector* out, const Vector* a, const Vector* b, Py_ssize_t k, bint transposed
) noexcept nogil:
    # A B, or A B'. Four columns at a time, so that no sum waits on its own additions.
    cdef Py_ssize_t i, j, c, n
    cdef Py_ssize_t down = 1 if transposed else k, across = k if transposed else 1
    cdef const Vector* columns[4]
    cdef Vector sums[4]
    for i in range(k):
        for j in range(0, k, 4):
            for n in range(4):
                sums[n], columns[n] = ZEROS, b + min(j + n, k - 1) * across
            for c in range(k):
                for n in range(4):
                    sums[n] += a[i * k + c] * columns[n][c * down]
            for n in range(4):
                out[i * k + min(j + n, k - 1)] = sums[n]


cdef inline bint all_positive(Vector values) noexcept nogil:
    cdef Py_ssize_t lane
    cdef bint found = True
    for lane in range(WIDTH):
        found &= (<const double*> &values)[lane] > 0
    return found


cdef void invert_lanes(Vector* a, Py_ssize_t k) noexcept nogil:
    # Gauss and Jordan's method without pivoting: for definite matrices.
    cdef Py_ssize_t i, j, c
    cdef Vector pivot, factor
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


cdef inline bint all_definite(Vector* a, Py_ssize_t k) noexcept nogil:
    # By Gauss's elimination, which overwrites the matrices.
    cdef Py_ssize_t i, j, c
    cdef Vector factor
    for c in range(k):
        if not all_positive(a[c * k + c]):
            return False
        for i in range(c + 1, k):
            factor = a[c * k + i] / a[c * k + c]
            for j in range(i, k):
                a[i * k + j] -= factor * a[c * k + j]
    return True


def invert(const double[:, :, ::1] matrices):
    """Return the inverses of definite matrices."""
    cdef Py_ssize_t first = 0, count = matrices.shape[0], k = matrices.shape[1]
    cdef Py_ssize_t places[WIDTH]
    result = np.empty((count, k, k))
    cdef double[:, :, ::1] out = result
    cdef Scratch scratch = Scratch()
    cdef Vector* a = new_vectors(scratch, k * k)
    with nogil:
        while k > 0 and first < count:
            choose_lanes(places, first, count)
            load_lanes(a, &matrices[0, 0, 0], places, k * k)
            invert_lanes(a, k)
            store_lanes(a, &out[0, 0, 0], places, k * k)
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


cdef inline bint is_diagonal(const Vector* a, Py_ssize_t k) noexcept nogil:
    cdef Vector total = ZEROS
    cdef Py_ssize_t i, j
    for i in range(k):
        for j in range(i):
            total += a[i * k + j] * a[i * k + j]
    for i in range(WIDTH):
        if (<const double*> &total)[i] > DIAGONAL * DIAGONAL:
            return False
    return True


cdef void diagonalise(Vector* part, Vector* whole, Vector* axes, Py_ssize_t k) noexcept nogil:
    # See `joint_axes`. It leaves the values on the diagonal of `part`, and overwrites `whole`.
    cdef Py_ssize_t _, p, gap
    for p in range(k * k):
        axes[p] = ZEROS + <double> (p % (k + 1) == 0)
    whiten(part, whole, axes, k)
    for _ in range(MOST_SWEEPS):
        if is_diagonal(part, k):
            break
        for gap in range(1, k):  # in this order a rotation need not wait for the one before
            for p in range(k - gap):
                rotate(part, axes, p, p + gap, k)


def joint_axes(const double[:, :, ::1] parts, const double[:, :, ::1] wholes):
    """Return the values and the axes V, as rows, with V whole V' = 1 and V part V' diagonal."""
    cdef Py_ssize_t p, first = 0, count = parts.shape[0], k = parts.shape[1]
    cdef Py_ssize_t places[WIDTH]
    result = np.empty((count, k)), np.empty((count, k, k))
    cdef double[:, ::1] values = result[0]
    cdef double[:, :, ::1] out = result[1]
    cdef Scratch scratch = Scratch()
    cdef Vector* a = new_vectors(scratch, 3 * k * k)
    cdef Vector* b = a + k * k
    cdef Vector* axes = b + k * k
    with nogil:
        while k > 0 and first < count:
            choose_lanes(places, first, count)
            load_lanes(a, &parts[0, 0, 0], places, k * k)
            load_lanes(b, &wholes[0, 0, 0], places, k * k)
            diagonalise(a, b, axes, k)
            for p in range(k):
                b[p] = a[p * k + p]
            store_lanes(b, &values[0, 0], places, k)
            store_lanes(axes, &out[0, 0, 0], places, k * k)
            first += WIDTH
    return result
