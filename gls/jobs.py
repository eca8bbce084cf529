"""Batches of independent fits, run on threads or on a user's executor."""

import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gls.exceptions import import_extra
from gls.executors import run_on
from gls.threads import MOST_SHARE, SERIAL, Threads


def run_jobs[Shared, Job, Result](
    function: Callable[[Shared, Job, Threads], Result],
    shared: Shared,
    jobs: Sequence[Job],
    sizes: Sequence[int],
    *,
    rows: int,
    in_python: bool,
    threads: Threads,
    executor: Any,
    progress: bool | None,
) -> list[Result]:
    """Return `function(shared, job, threads)` for each job, in order.

    `sizes` counts each job's fits, and `rows` is the most in one fit. Threads share the jobs,
    unless one fit is long enough for them to share its rows, which lets Ctrl-C through sooner,
    or the work is `in_python`: a user's function, which need not be safe for threads.
    """
    with _progress_bar(sum(sizes), progress if len(jobs) > 1 else False) as advance:
        if executor is not None:
            return run_on(executor, function, shared, jobs, lambda index: advance(sizes[index]))
        one_at_a_time = in_python or rows > MOST_SHARE or len(jobs) == 1

        def run(index: int) -> Result:
            result = function(shared, jobs[index], threads if one_at_a_time else threads.alone())
            advance(sizes[index])
            return result

        return (SERIAL if one_at_a_time else threads).map(run, range(len(jobs)))


@contextmanager
def _progress_bar(total: int, wanted: bool | None) -> Iterator[Callable[[int], object]]:
    if wanted is None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        wanted = watched and importlib.util.find_spec("tqdm") is not None
    if not wanted:
        yield lambda count: None
        return
    tqdm, lock = import_extra("tqdm.auto", "all").tqdm, threading.Lock()

    def advance(count: int) -> None:
        with lock:  # tqdm guards its drawing, but not its count
            bar.update(count)

    with tqdm(total=total, unit="fit", delay=1, leave=False) as bar:
        yield advance
