import threading
from dataclasses import dataclass

from gls.lazy import lazy


def test_a_frozen_dataclass_computes_the_value_once():
    calls = []

    @dataclass(frozen=True)
    class Square:
        side: int

        @lazy
        def area(self):
            """The area."""
            calls.append(self.side)
            return self.side**2

    two, three = Square(2), Square(3)
    assert (two.area, three.area, two.area) == (4, 9, 4)
    assert calls == [2, 3]
    assert Square.area.__doc__ == "The area."


def test_threads_never_wait_for_each_other_and_get_the_same_value():
    both_inside = threading.Barrier(2, timeout=30)

    class Slow:
        @lazy
        def value(self):
            both_inside.wait()
            return object()

    slow, seen = Slow(), []
    other = threading.Thread(target=lambda: seen.append(slow.value))
    other.start()
    mine = slow.value
    other.join()
    assert seen == [mine]
