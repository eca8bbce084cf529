"""What a race is, and how its calls are measured."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import gls
from benchmarks.speed import checks

MOST_ROUNDS = 100
LEAST_REPEATS = 2  # after the first call, unless that is too slow
BUDGET = 0.4  # seconds spent repeating each call
TOO_SLOW_TO_REPEAT = 2.0
BURST, BRIEF = 5, 5e-3  # a brief call is repeated, or it would mostly time refilling the caches


class Runner(NamedTuple):
    """One side of a race. Runners of one name are ways to tune a peer, and the quickest counts."""

    name: str
    call: Callable
    check: Callable  # raises AssertionError if the call's answer is wrong
    part: tuple[int, int] | None = None  # a loop that is run only so many times, of so many


class Race(NamedTuple):
    name: str
    build: Callable[[], Sequence[Runner]]  # gls first. Building is not timed
    unit: str = "s"  # or "B", for the peak of memory


class Cost(NamedTuple):
    name: str
    value: float
    part: tuple[int, int] | None


def fit_with_errors(**arguments):
    """The covariance is computed on first use, so a fit that is timed asks for it."""
    fit = gls.fit(**arguments)
    assert fit.stderr
    return fit


def default(case, name="gls", **arguments):
    """The default method on a case, with any other arguments."""
    arguments = case.arguments() | arguments
    call = partial(fit_with_errors, **arguments)
    return Runner(name, call, partial(checks.default_fit, case, arguments))


def checked_seconds(runner):
    began = time.perf_counter()
    answer = runner.call()
    elapsed = time.perf_counter() - began
    runner.check(answer)
    return elapsed


def least_seconds(runners):
    """Interleave the calls, so that a busy moment falls on all of them."""
    times = [[checked_seconds(runner)] for runner in runners]
    for _ in range(MOST_ROUNDS):
        for runner, own in zip(runners, times, strict=True):
            is_done = len(own) > LEAST_REPEATS and sum(own[1:]) > BUDGET
            if min(own) < TOO_SLOW_TO_REPEAT and not is_done:
                own += [_seconds(runner.call) for _ in range(BURST if min(own) < BRIEF else 1)]
    return map(min, times)


def _seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def peak_bytes(runner):
    """Counts what Python and NumPy allocate, which leaves out a bare malloc."""
    tracemalloc.start()
    try:
        answer = runner.call()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    runner.check(answer)
    return peak


def run(race):
    """Return one `Cost` for each name among the runners, that of gls first."""
    runners, costs = race.build(), {}
    measured = map(peak_bytes, runners) if race.unit == "B" else least_seconds(runners)
    for (name, _, _, part), value in zip(runners, measured, strict=True):
        cost = Cost(name, value * (part[1] / part[0] if part else 1), part)
        costs[name] = min(cost, costs.get(name, cost), key=lambda own: own.value)
    return list(costs.values())
