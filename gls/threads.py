"""Threads that live for one public call. A pool kept in a module would hang after a fork."""

import functools
import math
import numbers
import os
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self
lazy from concurrent.futures import ThreadPoolExecutor

from gls.exceptions import InputError

LEAST_SHARE = 1 << 15  # rows that repay waking a thread
MOST_SHARE = 1 << 17  # rows in one call to a kernel, so that Ctrl-C is seen soon


def usable_cores() -> int:
    """Return the cores that this process may run on, within its quota and OMP_NUM_THREADS."""
    limits = [os.process_cpu_count() or 1, *cpu_quotas()]
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # the outermost level
    if asked.isdecimal() and int(asked) > 0:
        limits.append(int(asked))
    return min(limits)


@functools.cache
def cpu_quotas(root: str = "/") -> tuple[int, ...]:
    """Return the quotas, in cores, of this process's Linux control groups and of those above."""
    quotas = []
    for membership in _words(Path(root, "proc/self/cgroup")):
        controllers, _, group = membership.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 names no controllers. In a container, only the topmost folder may exist.
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = Path(root, "sys/fs/cgroup", controllers, level)
            match [word for name in files for word in _words(folder / name)]:
                case [quota, period] if quota.isdecimal():  # "max" and -1 mean no quota
                    quotas.append(math.ceil(int(quota) / int(period)))
    return tuple(quotas)


def _words(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split()
    except OSError:
        return []


class Threads:
    """Runs jobs on the calling thread and, when they are worth it, on helpers."""

    def __init__(self, workers: int | None = 1) -> None:
        if workers is not None and not (
            isinstance(workers, numbers.Integral) and (workers >= 1 or workers == -1)
        ):
            raise InputError(f"workers must be a positive integer or None, not {workers!r}.")
        self._workers = None if workers == -1 else workers
        self._pool: ThreadPoolExecutor | None = None
        self.failures: list[BaseException] = []  # a job that sees one may as well give up

    def alone(self) -> Threads:
        """Return one thread, for a job that should still learn of another's failure."""
        single = Threads(1)
        single.failures = self.failures
        return single

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self.failures += [own for own in exception if isinstance(own, BaseException)]
            self._pool.shutdown()

    @property
    def count(self) -> int:
        """The most threads that may run."""
        return self._workers or usable_cores()

    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> list[Result]:
        """Return the function of each job, in order."""
        if len(jobs) < 2 or self.count == 1:
            return [function(job) for job in jobs]
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.count - 1)
        results: list[Any] = [None] * len(jobs)
        queue = deque(enumerate(jobs))

        def work() -> None:
            try:
                while True:
                    try:
                        index, job = queue.popleft()
                    except IndexError:
                        return
                    results[index] = function(job)
            except BaseException as failure:  # an error or Ctrl-C on one thread stops the others
                queue.clear()
                self.failures.append(failure)
                raise

        helpers = [self._pool.submit(work) for _ in range(min(self.count, len(jobs)) - 1)]
        work()
        for helper in helpers:
            helper.result()
        return results

    def split[Result](
        self, function: Callable[[int, int], Result], count: int, rows: int
    ) -> list[Result]:
        """Call `function(first, last)` on ranges that cover `count` items of `rows` rows in all."""
        if rows < 2 * LEAST_SHARE:
            return [function(0, count)]
        threads = min(self.count, rows // LEAST_SHARE)
        parts = min(count, threads * -(-rows // (threads * MOST_SHARE)))
        ranges = [(count * k // parts, count * (k + 1) // parts) for k in range(parts)]
        return self.map(lambda bounds: function(*bounds), ranges)


SERIAL = Threads(1)
