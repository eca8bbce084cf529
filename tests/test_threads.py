import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gls
from gls.threads import Threads, cpu_quotas

LARGE = 140_000  # enough rows for four threads


def run(script):
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("method", "model"),
    [("gls", "loglinear"), ("gls", "power"), ("gls-robust", "loglinear"), ("bisquare", "linear")],
)
def test_results_are_bit_identical_for_any_workers(sample, method, model):
    rows = sample(LARGE, groups=5) | {"method": method, "model": model}
    one, *others = (gls.fit(**rows, workers=workers) for workers in (1, 2, 3))
    for other in others:
        assert (other.params, other.sigma_obs) == (one.params, one.sigma_obs)
        assert other.objective == one.objective
        assert np.array_equal(other.cov, one.cov)


def test_calls_from_several_threads_give_the_serial_result(sample):
    def work(seed):
        fit = gls.fit(**sample(500, seed=seed, groups=3), model="power")
        return fit.params, fit.stderr, fit.bootstrap(10, seed=1).mean

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == list(map(work, range(12)))


def test_one_fit_can_be_read_from_several_threads(sample):
    def read(fit):
        return fit.stderr, fit.scatter_ratio, fit.interval([2, 3], kind="prediction")

    rows = sample(3000, groups=3)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [gls.fit(**rows)] * 8)) == [read(gls.fit(**rows))] * 8


def test_no_thread_outlives_a_call(sample):
    before = set(threading.enumerate())
    gls.fit(**sample(LARGE), workers=3)
    assert set(threading.enumerate()) <= before


DATA = f"""
import os, signal, sys, threading, numpy as np, gls
rng = np.random.default_rng(0)
x = rng.normal(size={LARGE})
rows = dict(x=x, y=2 * x + rng.normal(size=len(x)), x_err=0.1, y_err=1, workers=2)
fit = gls.fit(**rows)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gives_the_serial_result():
    script = """
if os.fork() == 0:
    signal.alarm(50)
    print(gls.fit(**rows).params == fit.params, flush=True)
    os._exit(0)
os.wait()
"""
    with run(DATA + script) as process:
        assert process.communicate()[0].strip() == "True"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "work", ["fit.bootstrap(2_000_000, seed=1)", "while True: gls.fit(**rows)"]
)
def test_ctrl_c_stops_work_that_would_take_hours(work):
    script = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
def announce(*event):  # when the work starts its first helper thread
    sys.setprofile(None)
    if announced.acquire(False):
        print("running", flush=True)
announced = threading.Lock()
threading.setprofile(announce)
try:
    {work}
except KeyboardInterrupt:
    print("stopped")
"""
    with run(DATA + script) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "stopped\n"
        finally:
            process.kill()


@pytest.mark.parametrize("workers", [1, 2, 5])
@pytest.mark.parametrize(("count", "rows"), [(1, 10**6), (7, 10**7), (1000, 10), (1000, 10**6)])
def test_split_covers_every_item_once_in_order(workers, count, rows):
    with Threads(workers) as threads:
        assert [k for part in threads.split(range, count, rows) for k in part] == list(range(count))


def test_an_error_in_any_job_is_raised():
    with Threads(3) as threads, pytest.raises(ZeroDivisionError):
        threads.map(lambda job: 1 / job, range(-50, 50))


@pytest.mark.parametrize("workers", [0, -2, 1.5, "2"])
def test_bad_workers_are_refused(sample, workers):
    with pytest.raises(gls.InputError, match="workers"):
        gls.fit(**sample(), workers=workers)


@pytest.mark.parametrize(("asked", "cores"), [("1", 1), ("3,2", 3), ("99", 8), ("", 8), ("0", 8)])
def test_omp_num_threads_limits_the_default_but_not_workers(monkeypatch, asked, cores):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr("gls.threads.cpu_quotas", lambda: (12,))
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert (Threads(None).count, Threads(5).count) == (cores, 5)
    monkeypatch.setattr("gls.threads.cpu_quotas", lambda: (12, 2))
    assert Threads(None).count == min(cores, 2)


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, (2,)),
        ("0::/", {"cpu.max": "max 100000"}, ()),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "5000 100000"}, (1,)),
        (
            "5:memory:/docker/f\n4:cpu,cpuacct:/docker/f",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            (3,),
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, ()),
    ],
)
def test_a_containers_quota(tmp_path, membership, files, quotas):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quotas(str(tmp_path)) == quotas
