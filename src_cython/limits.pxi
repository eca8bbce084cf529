# Rows whose y is only a limit. docs/limits.md has the formulas. A row's `side` is 1 for an upper
# limit, -1 for a lower one and 0 for a measurement; its `room` is side * residual / sigma_mod.

cdef double ROOT_TWO_PI = 2.5066282746310002


cdef inline Py_ssize_t find_limits(
    const double* side, Py_ssize_t n, Py_ssize_t* places
) noexcept nogil:
    # Return their count. A branch on each row would be mispredicted.
    cdef Py_ssize_t i, count = 0
    for i in range(n):
        places[count] = i
        count += side[i] != 0
    return count


cdef inline double mills_ratio(double x) noexcept nogil:
    # Phi(-x) / phi(x) for x >= 0, by a Chebyshev fit good to 4e-12.
    cdef double inverse = 1 / (x + 4), s = (x - 4) * inverse, s2 = s * s, s4 = s2 * s2
    return inverse * (
        1.893219063303 - s * 1.523770910813 + s2 * (0.9704095555809 - s * 0.4675409639365) + s4 * (
            0.1513917470785 - s * 0.01890043100888
            - s2 * (8.722169391944e-3 - s * 4.087694899095e-3) + s4 * (
                3.337226989331e-4 - s * 5.786251762459e-4
                - s2 * (3.5670086e-6 - s * 8.66775041e-5) + s4 * (
                    1.230255e-7 - s * 1.30738817e-5 - s2 * (2.006591e-7 - s * 1.3577883e-6)))))


cdef void replace_likelihoods(const Model* model, const double* side, Py_ssize_t n) noexcept nogil:
    # A limit's loss is -2 log Phi(room). The likelihood has no free sigma to differentiate by.
    cdef Block* block = model.block
    cdef Py_ssize_t i, k, count
    cdef Py_ssize_t places[BLOCK]
    cdef double gain[BLOCK]
    cdef double room[BLOCK]
    cdef double hazard[BLOCK]  # phi / Phi
    cdef double loss[BLOCK]
    cdef double density, chance, known, one, two, l_v
    count = find_limits(side, n, places)
    for k in range(count):
        i = places[k]
        gain[k] = side[i] * sqrt(2 * block.half_precision[i])
        room[k] = gain[k] * block.residual[i]
    for k in range(count):  # below zero Phi would underflow, so `chance` is Phi / phi there
        density = vector_exp(-0.5 * clip(room[k] * room[k], 0, 400)) / ROOT_TWO_PI
        chance = mills_ratio(fabs(room[k]))
        hazard[k] = 1 / chance if room[k] < 0 else density / (1 - density * chance)
        loss[k] = -2 * vector_log(chance / ROOT_TWO_PI if room[k] < 0 else 1 - density * chance)
        loss[k] += room[k] * room[k] if room[k] < 0 else 0
    for k in range(count):
        i, l_v = places[k], block.half_precision[places[k]]
        known = clip(hazard[k] * (hazard[k] + room[k]), 0, 1) if room[k] > -1e4 else 1
        one, two = 2 * model.weights[i] * hazard[k], 2 * model.weights[i] * known
        block.loss[i], block.loss1[i] = loss[k], known
        block.d_eta[i], block.d_v[i] = one * gain[k], one * room[k] * l_v
        block.d_eta_eta[i] = 2 * two * l_v
        block.d_eta_v[i] = (two * room[k] - one) * gain[k] * l_v
        block.d_v_v[i] = (two * room[k] - 3 * one) * room[k] * l_v * l_v


cdef enum:
    STAND_IN = 9  # the numbers that describe one; see gls.estimators.robust.limits.stand_ins


cdef inline void interpolate(
    const double* below, const double* above, double up, double place, double* out
) noexcept nogil:
    # Between two rows of a table of stand-ins, and between two of their entries.
    cdef Py_ssize_t j, first = <Py_ssize_t> place
    cdef double right = place - first, left = 1 - right
    below, above = below + first * STAND_IN, above + first * STAND_IN
    for j in range(STAND_IN):
        out[j] = ((1 - up) * (left * below[j] + right * below[j + STAND_IN])
                  + up * (left * above[j] + right * above[j + STAND_IN]))
