# Small symmetric systems, solved within linear equalities and bounds.
#
# Equalities and active bounds are an orthonormal set of forbidden directions Q. With the
# projector P = I - Q'Q, the matrix P H P + c Q'Q acts as H on the allowed directions and is
# definite exactly when H is definite there, so one Cholesky factor both solves and verifies.

cdef double LAST_PLACES = 1e-15  # what a few operations lose to rounding, relatively
cdef double NEGLIGIBLE = 1e-13  # what a factorisation or a projection can lose; less is zero
cdef double OVERSHOOT = 1e-12  # more than either, so that a step to a bound lands on it
cdef double NEAR_REACH = 0.4  # a damped step this share of its reach is long enough

cdef enum:
    MOST_PROJECTIONS = 100000  # they converge linearly, and slowly at a shallow angle
    BISECTIONS = 14  # of the 14 decades that a shift may span, to within 0.2 %

cdef struct Limits:
    Py_ssize_t count
    const double* equalities  # `count` rows: the coefficients, then the right-hand side
    const double* lower  # NULL without bounds
    const double* upper
    const double* intercept_row  # parameter 0 is bounded as this . theta; its first entry is 1

cdef struct System:
    Py_ssize_t p
    Py_ssize_t forbidden
    double* directions
    double* matrix
    double* factor  # L below the diagonal, and 1 / D on it, of L D L'
    double* spare
    double* held  # 1 for a parameter held on its bound; then room for a vector


cdef System new_system(Scratch scratch, Py_ssize_t p) except *:
    cdef double* memory = scratch.doubles(3 * p * p + 4 * p)
    cdef double* rest = memory + p * p + p
    return System(p, 0, memory, rest, rest + p * p, rest + 2 * p * p, rest + 2 * p * p + p)


cdef inline double inner(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        total += a[j] * b[j]
    return total


cdef inline double largest(const double* a, Py_ssize_t n) noexcept nogil:
    cdef double size = 0
    cdef Py_ssize_t j
    for j in range(n):
        size = max(size, fabs(a[j]))
    return size


cdef inline void add_multiple(
    double* out, double factor, const double* a, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        out[j] += factor * a[j]


cdef inline double bounded(
    const Limits* limits, const double* vector, Py_ssize_t j, Py_ssize_t p
) noexcept nogil:
    return vector[j] if j else inner(limits.intercept_row, vector, p)


cdef inline double outward(
    const Limits* limits, const double* theta, Py_ssize_t j, Py_ssize_t p
) noexcept nogil:
    # The sign of the way out, for a parameter on a bound (to within rounding); 0 inside.
    cdef double value = bounded(limits, theta, j, p)
    cdef double rounding = LAST_PLACES * (fabs(value) + fabs(theta[j]))
    if j == 0:
        rounding += (
            LAST_PLACES * largest(limits.intercept_row + 1, p - 1) * largest(theta + 1, p - 1))
    return (value >= limits.upper[j] - rounding) - <double> (value <= limits.lower[j] + rounding)


cdef inline double clip_to_bounds(const Limits* limits, double* theta, Py_ssize_t p) noexcept nogil:
    # Returns the longest move. Parameter 0 goes last, as its bounds depend on the others.
    cdef Py_ssize_t j
    cdef double way, value, inside, moved = 0
    for j in range(p - 1, -1, -1):
        way = outward(limits, theta, j, p)
        if way:
            value = bounded(limits, theta, j, p)
            inside = limits.upper[j] if way > 0 else limits.lower[j]
            moved, theta[j] = max(moved, fabs(inside - value)), inside - (value - theta[j])
    return moved


cdef inline void project(const System* system, double* vector) noexcept nogil:
    cdef Py_ssize_t k, p = system.p
    cdef const double* direction
    for k in range(system.forbidden):
        direction = system.directions + k * p
        add_multiple(vector, -inner(direction, vector, p), direction, p)


cdef double forbid_next(System* system) noexcept nogil:
    # Orthonormalise the direction written after the last one; return the length it had left.
    cdef Py_ssize_t j, p = system.p
    cdef double* direction = system.directions + system.forbidden * p
    cdef double before = sqrt(inner(direction, direction, p))
    project(system, direction)
    project(system, direction)  # twice is enough for Gram-Schmidt
    cdef double length = sqrt(inner(direction, direction, p))
    if not length > NEGLIGIBLE * before:
        return 0
    for j in range(p):
        direction[j] /= length
    system.forbidden += 1
    return length


cdef void forbid(System* system, const Limits* limits, double* theta) noexcept nogil:
    # Forbid the equalities and the held parameters. Given `theta`, move it onto the equalities.
    cdef Py_ssize_t j, k, p = system.p
    cdef const double* row
    cdef double* direction
    cdef double length
    system.forbidden = 0
    for k in range(limits.count):
        row, direction = limits.equalities + k * (p + 1), system.directions + system.forbidden * p
        memcpy(direction, row, p * sizeof(double))
        length = forbid_next(system)
        if theta != NULL and length > 0:
            add_multiple(theta, (row[p] - inner(row, theta, p)) / length, direction, p)
    if limits.lower != NULL and theta == NULL:
        for j in range(p):
            if system.held[j]:
                direction = system.directions + system.forbidden * p
                fill(direction, 0, p)
                direction[j] = 1
                if j == 0:
                    memcpy(direction, limits.intercept_row, p * sizeof(double))
                forbid_next(system)


cdef bint make_feasible(System* system, const Limits* limits, double* theta) noexcept nogil:
    # Alternating projections onto the equalities and the bounds; false if they do not meet.
    cdef Py_ssize_t _
    cdef double moved
    for _ in range(MOST_PROJECTIONS):
        forbid(system, limits, theta)
        if limits.lower == NULL:
            return True
        moved = clip_to_bounds(limits, theta, system.p)
        if limits.count == 0 or moved <= NEGLIGIBLE * (1 + largest(theta, system.p)):
            return True
    return False


cdef void load_matrix(System* system, const double* hessian) noexcept nogil:
    cdef Py_ssize_t _, i, j, k, p = system.p
    cdef double* a = system.matrix
    cdef const double* direction
    cdef double size = 0
    memcpy(a, hessian, p * p * sizeof(double))
    if system.forbidden == 0:
        return
    for _ in range(2):
        for i in range(p):
            project(system, a + i * p)
        for i in range(p):
            for j in range(i):
                a[i * p + j], a[j * p + i] = a[j * p + i], a[i * p + j]
    for i in range(p):
        size = max(size, fabs(a[i * p + i]))
    for k in range(system.forbidden):
        direction = system.directions + k * p
        for i in range(p):
            add_multiple(a + i * p, (size if size > 0 else 1) * direction[i], direction, p)


cdef bint factorise(System* system, double shift, double tolerance) noexcept nogil:
    # Factor the loaded matrix plus `shift` I; false if a pivot is under `tolerance`, relatively.
    cdef Py_ssize_t i, j, p = system.p
    cdef double* row
    cdef double* scaled = system.spare
    cdef double pivot
    for i in range(p):
        row = system.factor + i * p
        pivot = system.matrix[i * p + i] + shift
        for j in range(i):
            scaled[j] = system.matrix[i * p + j] - inner(scaled, system.factor + j * p, j)
            row[j] = scaled[j] * system.factor[j * p + j]
            pivot -= row[j] * scaled[j]
        if not pivot > tolerance * fabs(system.matrix[i * p + i]):
            return False
        row[i] = 1 / pivot
    return True


cdef void solve(const System* system, double* vector) noexcept nogil:
    cdef Py_ssize_t i, p = system.p
    project(system, vector)
    for i in range(1, p):
        vector[i] -= inner(system.factor + i * p, vector, i)
    for i in range(p):
        vector[i] *= system.factor[i * p + i]
    for i in range(p - 1, 0, -1):
        add_multiple(vector, -vector[i], system.factor + i * p, i)
    project(system, vector)


cdef inline void solve_downhill(
    const System* system, const double* gradient, double* step
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(system.p):
        step[j] = -gradient[j]
    solve(system, step)


cdef void damped_step(
    System* system, const double* gradient, double reach, double* step
) noexcept nogil:
    # For a matrix that is not definite: Levenberg's shift, bisected until the step is about
    # `reach` long, as in a trust region. A looser shift would creep away from a ridge.
    cdef Py_ssize_t _, p = system.p
    cdef double size = largest(system.matrix, p * p) + largest(gradient, p) / reach + 1e-300
    cdef double shift, low = NEGLIGIBLE * size, high = 2 * p * size
    cdef double* trial = system.held + p
    fill(step, NAN, p)
    for _ in range(BISECTIONS):
        shift = sqrt(low) * sqrt(high) if isfinite(step[0]) else high
        if factorise(system, shift, 0):
            solve_downhill(system, gradient, trial)
            if largest(trial, p) <= reach:
                memcpy(step, trial, p * sizeof(double))
                high = shift
                if largest(step, p) > NEAR_REACH * reach:
                    return
                continue
        low = shift


cdef void hold_pressed_bounds(
    System* system, const Limits* limits, const double* theta, const double* gradient
) noexcept nogil:
    # Hold the parameters on a bound, except where its Lagrange multiplier points inward.
    cdef Py_ssize_t j, p = system.p
    for j in range(p):
        system.held[j] = outward(limits, theta, j, p) != 0
    for j in range(p):
        if system.held[j]:
            system.held[j] = 0
            forbid(system, limits, NULL)
            memcpy(system.spare, gradient, p * sizeof(double))
            project(system, system.spare)
            system.held[j] = bounded(limits, system.spare, j, p) * outward(limits, theta, j, p) <= 0


cdef bint newton_direction(
    System* system, const Limits* limits, const double* theta, const double* gradient,
    const double* hessian, double reach, double* step,
) noexcept nogil:
    # A descent direction that the limits allow; true if it is the undamped Newton step.
    cdef Py_ssize_t j, p = system.p
    cdef bint definite = False, blocked = True
    if limits.lower != NULL:
        hold_pressed_bounds(system, limits, theta, gradient)
    while blocked:
        forbid(system, limits, NULL)
        load_matrix(system, hessian)
        definite = factorise(system, 0, NEGLIGIBLE)
        if definite:
            solve_downhill(system, gradient, step)
        else:
            damped_step(system, gradient, reach, step)
        blocked = False
        if limits.lower == NULL:
            break
        for j in range(p - 1, -1, -1):
            if system.held[j]:
                step[j] -= bounded(limits, step, j, p)
            elif not blocked and bounded(limits, step, j, p) * outward(limits, theta, j, p) > 0:
                system.held[j] = blocked = True
    return definite


cdef inline double room(
    const Limits* limits, const double* theta, const double* step, Py_ssize_t p
) noexcept nogil:
    # The fraction of a step that stays within the bounds. It errs long, to land on the bound.
    cdef double bound, along, fraction = 1
    cdef Py_ssize_t j
    if limits.lower == NULL:
        return 1
    for j in range(p):
        along = bounded(limits, step, j, p)
        if along != 0 and along * outward(limits, theta, j, p) <= 0:
            bound = limits.upper[j] if along > 0 else limits.lower[j]
            fraction = min(
                fraction, (bound - bounded(limits, theta, j, p)) / along * (1 + OVERSHOOT))
    return fraction


cdef inline void move(
    double* out, const Limits* limits, const double* theta, double fraction, const double* step,
    Py_ssize_t p,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        out[j] = theta[j] + fraction * step[j]
    if limits.lower != NULL:
        clip_to_bounds(limits, out, p)
