import _thread
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from weberfit.runtime.jobs import threads
from weberfit.runtime.jobs.kinds import JobKind
from weberfit.runtime.jobs.runner import Runner


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """A machine of 64 cores, 16 of which this process may use, and its control groups."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_ALL_GROUPS", tmp_path)
    for name in "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE":
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 16),
        ({"own": "0::/", "cpu.max": "max 100000"}, 16),
        ({"own": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"own": "0::/", "cpu.max": "1000 100000"}, 1),
        ({"own": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "400000 100000"}, 4),
        ({"own": "3:cpu:/a", "cpu/cpu.cfs_quota_us": "200\n", "cpu/cpu.cfs_period_us": "100"}, 2),
        ({"own": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100"}, 16),
    ],
)
def test_affinity_and_quotas_limit_the_cores(groups, files, count):
    for name, text in files.items():
        (groups / name).parent.mkdir(parents=True, exist_ok=True)
        (groups / name).write_text(text)
    assert threads.worker_count(None) == count


def test_slurms_allocation_limits_them_unless_a_number_is_given(groups, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    assert threads.worker_count(None) == 8
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert (threads.worker_count(None), threads.worker_count(5)) == (2, 5)


@pytest.mark.parametrize("remote", [False, True])
def test_ctrl_c_is_noticed_where_it_cannot_end_a_wait(remote):
    """Like Ctrl-C on Windows, `interrupt_main` is seen only once the main thread runs again."""
    caught, stopped_in_time = threading.Event(), []

    def work():
        time.sleep(0.2)  # for the main thread to begin its wait
        _thread.interrupt_main()
        is_stopped = (caught.wait(0.01) or threads.stop_signal()[0] for _ in range(2000))
        stopped_in_time.append(any(is_stopped))

    with ThreadPoolExecutor(1) as pool:
        usual = signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            Runner(executor=pool if remote else None).run(JobKind("waits", work), [()])
        signal.signal(signal.SIGINT, usual)
        caught.set()
    assert stopped_in_time == [True]


def test_spare_work_fills_the_cores_that_few_jobs_leave_idle():
    spare_done, running, most = threading.Event(), set(), []

    def job(name):
        running.add(name)
        most.append(len(running))
        served = spare_done.wait(60) if name == "long" else time.sleep(0.002)
        running.remove(name)
        return served

    def spare():
        threads.run_jobs(job, range(20), 2)
        spare_done.set()
        return "spare"

    found = threads.side_by_side(lambda: threads.run_jobs(job, ["long"], 2), spare, 2)
    assert (found, max(most)) == (([True], "spare"), 2)


def test_spare_work_gives_up_its_cores_when_they_are_wanted():
    begun, both, done = threading.Event(), threading.Barrier(2, timeout=60), []

    def first():
        begun.wait(60)
        threads.run_jobs(lambda _: both.wait(), range(2), 2)
        done.append("first")

    def job(_):
        begun.set()
        time.sleep(0 if done else 0.01)
        return bool(done)

    assert threads.side_by_side(first, lambda: threads.run_jobs(job, range(2000), 2), 2)[1][-1]


def test_an_error_stops_the_spare_work_and_its_later_stages():
    begun, stopped = threading.Event(), []

    def first():
        begun.wait(60)
        raise KeyboardInterrupt

    def job(_):
        begun.set()
        stopped.append(any(time.sleep(0.01) or threads.stop_signal()[0] for _ in range(2000)))

    def spare():
        threads.run_jobs(job, range(50), 1)
        stopped.append("went on")

    with pytest.raises(KeyboardInterrupt):
        threads.side_by_side(first, spare, 2)
    assert stopped == [True]


def test_an_error_of_the_spare_work_is_raised():
    with pytest.raises(ZeroDivisionError):
        threads.side_by_side(int, lambda: threads.run_jobs(lambda x: 1 / x, [1, 0]), 2)
