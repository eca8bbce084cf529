# The user's columns, where they lie: checking them, and copying them to their slots.

cdef enum:
    TILE = 2048  # rows taken across all the columns at once, so a row-major array is read once


cdef inline bint all_within(
    const double* values, Py_ssize_t n, Py_ssize_t stride, double floor
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t bad = 0
    for i in range(n):
        bad |= 0 if (values[i * stride] >= floor) & (values[i * stride] < INFINITY) else 1
    return bad == 0


@cython.final
cdef class Sources(Scratch):
    """Equally long float64 columns, of any stride."""

    cdef list arrays
    cdef const double** columns
    cdef Py_ssize_t* strides
    cdef Py_ssize_t count

    def __init__(self, list arrays):
        cdef const double[:] view
        cdef Py_ssize_t j
        self.arrays, self.count = arrays, len(arrays)
        self.columns = self.pointers(self.count)
        self.strides = <Py_ssize_t*> self.take(self.count * sizeof(Py_ssize_t))
        for j in range(self.count):
            view = arrays[j]
            self.columns[j], self.strides[j] = &view[0], view.strides[0] // 8

    cdef bint fill_rows(self, Py_ssize_t j, const double* floors) noexcept nogil:
        # Whether the columns from j on are a whole row-major array, with one floor.
        cdef Py_ssize_t k, stride = self.strides[j]
        if not 0 < stride <= self.count - j:
            return False
        for k in range(1, stride):
            if (self.columns[j + k] != self.columns[j] + k or self.strides[j + k] != stride
                    or floors[j + k] != floors[j]):
                return False
        return True

    def within(self, const double[::1] floors, Py_ssize_t first, Py_ssize_t last):
        """Tell whether the rows in a range are all finite, and not below their column's floor."""
        cdef Py_ssize_t j, stride, n
        cdef bint good = True
        with nogil:
            while good and first < last:
                j, n = 0, min(TILE, last - first)
                while good and j < self.count:
                    stride = self.strides[j]
                    if self.fill_rows(j, &floors[0]):
                        good = all_within(
                            self.columns[j] + first * stride, n * stride, 1, floors[j])
                        j += stride
                    else:
                        good = all_within(self.columns[j] + first * stride, n, stride, floors[j])
                        j += 1
                first += n
        return good

    def copy_to_slots(
        self, const Py_ssize_t[::1] slots, double[:, ::1] out, Py_ssize_t first, Py_ssize_t last
    ):
        """Copy the rows in a range to their slots, or to the same positions without `slots`."""
        cdef Py_ssize_t i, j, stride, end
        cdef const double* column
        cdef double* target
        cdef bint in_order = slots is None, is_large = self.count * out.shape[1] > CACHED
        with nogil:
            while first < last:
                end = min(first + TILE, last)
                for j in range(self.count):
                    column, stride, target = self.columns[j], self.strides[j], &out[j, 0]
                    if in_order:
                        for i in range(first, end):
                            target[i] = column[i * stride]
                    else:
                        for i in range(first, end):
                            # The hardware cannot follow so many streams of stores: ask for a
                            # coming row's line, and for the next of this one's segment.
                            if is_large:
                                PREFETCH(target, slots[min(i + 32, last - 1)], True)
                                PREFETCH(target, slots[i] + 16, True)
                            target[slots[i]] = column[i * stride]
                first = end
