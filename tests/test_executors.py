import multiprocessing
import os
import pickle
import sys
import tempfile
import threading
import time
import types
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_array_equal

import gls
from gls.executors import MOST_BATCHES, MOST_COPIES, run_on

SPAWN = multiprocessing.get_context("spawn")


class ByValue:
    """Sends a function of this file, which workers cannot import, by its code."""

    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments):
        return self.function(*arguments)

    def __reduce__(self):
        return pickle.loads, (cloudpickle.dumps(self.function),)


class Recorder(Executor):
    """Notes the size of each task, and hands it to another executor."""

    def __init__(self, executor):
        self.executor, self.sizes = executor, []

    def submit(self, function, *arguments):
        self.sizes.append(len(pickle.dumps((function, arguments))))
        return self.executor.submit(function, *arguments)


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, SPAWN) as pool:
        yield pool


def dask_client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The scheduler serves HTTP even with no dashboard: keep that on a free loopback port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, processes=True, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


dask = pytest.fixture(dask_client, scope="module", name="dask")
own_dask = pytest.fixture(dask_client, name="own_dask")  # for a test that kills its workers


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def simulate(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, n)
    return rng.normal(x, 0.1), rng.normal(1 + 2 * x, 0.2)


def grouped_fit(seed=0, **options):
    groups = np.arange(9000) % 7
    return gls.fit(*simulate(9000, seed), x_err=0.1, y_err=0.2, groups=groups, **options)


def ignore(index):
    pass


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("method", ["gls", "gls-robust"])
def test_a_bootstrap_has_the_local_samples(executor, method):
    fit = grouped_fit(method=method)
    remote = fit.bootstrap(60, seed=3, executor=executor)
    assert_array_equal(remote.samples, fit.bootstrap(60, seed=3).samples)


def test_leave_one_out_has_the_local_results(executor):
    fit = grouped_fit(bounds={"x": (0, 5)}, fixed={"intercept": 1})
    remote = fit.leave_one_out(executor=executor)
    assert_array_equal(remote.predictions, fit.leave_one_out().predictions)


def test_fit_many_has_the_local_results(executor):
    n = 150_000
    many = partial(gls.fit_many, *simulate(n), by=np.arange(n) % 1499, x_err=0.1, y_err=0.2)
    remote, local = many(executor=executor), many()
    assert_array_equal(remote.params["x"], local.params["x"])
    assert_array_equal(remote.stderr["x"], local.stderr["x"])


def test_calls_that_follow_or_overlap_see_their_own_data(executor):
    fits = [grouped_fit(seed) for seed in range(4)]
    with ThreadPoolExecutor(2) as callers:
        found = callers.map(lambda fit: fit.bootstrap(40, seed=1, executor=executor), fits)
    for fit, remote in zip(fits, found, strict=True):
        assert_array_equal(remote.samples, fit.bootstrap(40, seed=1).samples)


def test_results_are_in_order_and_each_is_reported_once(executor):
    count, seen = MOST_BATCHES + 5, []
    work = ByValue(lambda shared, job, threads: shared[0][job])
    shared = np.arange(count) ** 2, np.empty((0, 3))
    assert run_on(executor, work, shared, range(count), seen.append) == shared[0].tolist()
    assert sorted(seen) == list(range(count))


def test_processes_get_batches_that_do_not_hold_the_data(processes, scratch):
    fit, recorder = grouped_fit(), Recorder(processes)
    fit.bootstrap(MOST_BATCHES * 20, seed=0, executor=recorder)
    assert 1 < len(recorder.sizes) <= MOST_BATCHES
    assert max(recorder.sizes) < 9000 * 8 / 10  # a tenth of one column
    assert not list(scratch.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the workers' memory maps in /proc")
def test_processes_keep_no_data(processes, scratch):
    grouped_fit().bootstrap(100, seed=0, executor=processes)
    for worker in processes._processes:
        assert str(scratch) not in Path(f"/proc/{worker}/maps").read_text()


def test_workers_with_no_shared_disk_get_the_data_with_few_batches(threads, scratch):
    class Elsewhere(Recorder):
        def submit(self, function, *arguments):
            for path in scratch.glob("*/*"):
                path.unlink()
            return super().submit(function, *arguments)

    fit, elsewhere = grouped_fit(), Elsewhere(threads)
    remote = fit.bootstrap(400, seed=0, resample="rows", executor=elsewhere)
    assert_array_equal(remote.samples, fit.bootstrap(400, seed=0, resample="rows").samples)
    assert sum(size > 9000 * 8 for size in elsewhere.sizes) == MOST_COPIES


def test_each_dask_worker_gets_the_data_once_and_keeps_none(dask):
    def work(shared, job, threads):
        time.sleep(0.01)  # so that one worker cannot finish before the other has the data
        return get_worker().address, shared.ctypes.data

    copies = set(run_on(dask, ByValue(work), np.zeros(1 << 20), range(100), ignore))
    assert len(copies) == len({worker for worker, _ in copies}) == 2
    assert eventually(lambda: not any(dask.run(lambda dask_worker: len(dask_worker.data)).values()))


def test_dask_takes_a_lambda_as_the_model(dask):
    fit = gls.fit(*simulate(30), x_err=0.1, y_err=0.2, model=lambda x, a, b: a + b * x)
    remote = fit.bootstrap(12, seed=0, executor=dask)
    assert_array_equal(remote.samples, fit.bootstrap(12, seed=0).samples)


@pytest.mark.parametrize("deaths", [1, 2])
@pytest.mark.parametrize("analysis", ["bootstrap", "leave_one_out", "fit_many"])
def test_dask_workers_that_die_midway_change_nothing(own_dask, tmp_path, analysis, deaths):
    parent = os.getpid()

    def line(x, a, b):
        if os.getpid() != parent:
            with open(tmp_path / "calls", "ab") as calls:
                calls.write(b".")
                midway = calls.tell() > 100
            for death in range(deaths if midway else 0):
                try:
                    (tmp_path / f"death{death}").touch(exist_ok=False)
                except FileExistsError:
                    continue
                os._exit(1)
        return a + b * x

    labels, options = np.arange(240) % 8, {"x_err": 0.1, "y_err": 0.2, "model": line}
    fit = gls.fit(*simulate(240), groups=labels, **options)
    run = {
        "bootstrap": lambda **where: fit.bootstrap(40, seed=5, **where).samples,
        "leave_one_out": lambda **where: fit.leave_one_out(**where).predictions,
        "fit_many": lambda **where: gls.fit_many(*simulate(240), by=labels, **options, **where).cov,
    }[analysis]
    assert_array_equal(run(executor=own_dask), run())
    assert len(list(tmp_path.glob("death*"))) == deaths


def test_a_process_pool_that_breaks_says_so(scratch):
    with ProcessPoolExecutor(1, SPAWN) as pool, pytest.raises(BrokenProcessPool):
        run_on(pool, ByValue(lambda *arguments: os._exit(1)), None, range(3), ignore)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_or_an_error_cancels_what_is_pending(executor, tmp_path, stop):
    started, count = tmp_path / "started", 100
    started.mkdir()

    def work(shared, job, threads):
        (started / str(job)).touch()
        time.sleep(0.1)
        return job / (stop is KeyboardInterrupt)

    def interrupt(index):
        raise KeyboardInterrupt

    with pytest.raises(stop):
        run_on(executor, ByValue(work), None, range(count), interrupt)
    # These queue behind whatever was not cancelled.
    assert run_on(executor, ByValue(lambda s, job, t: job), None, [4, 2], ignore) == [4, 2]
    assert len(list(started.iterdir())) < count / 2
    if isinstance(executor, Client):
        assert eventually(lambda: not executor.cluster.scheduler.tasks)


@pytest.mark.parametrize("wrong", [4, "dask", ProcessPoolExecutor, object()])
def test_a_wrong_executor_is_refused(wrong):
    with pytest.raises(gls.InputError, match=r"executor must be a concurrent\.futures executor"):
        grouped_fit().bootstrap(10, executor=wrong)


def test_a_lambda_is_refused_by_processes(processes):
    fit = gls.fit(*simulate(30), y_err=0.2, model=lambda x, a, b: a + b * x)
    with pytest.raises(gls.InputError, match="top level of a module"):
        fit.bootstrap(10, executor=processes)


def test_a_function_that_holds_a_lock_is_refused_by_dask(dask):
    lock = threading.Lock()
    fit = gls.fit(*simulate(30), y_err=0.2, model=lambda x, a, b: lock and a + b * x)
    with pytest.raises(gls.InputError, match="cannot be sent"):
        fit.bootstrap(10, executor=dask)


@pytest.mark.parametrize("kind", ["processes", "dask"])
def test_a_function_that_workers_cannot_import_is_refused(request, monkeypatch, kind):
    def line(x, a, b):
        return a + b * x

    line.__module__, line.__qualname__ = "notebook_cells", "line"
    module = types.ModuleType(line.__module__)
    module.line = line
    monkeypatch.setitem(sys.modules, module.__name__, module)
    fit = gls.fit(*simulate(30), y_err=0.2, model=line)
    with pytest.raises(gls.InputError, match="notebook_cells"):
        fit.bootstrap(10, executor=request.getfixturevalue(kind))
