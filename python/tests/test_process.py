"""Threads, signals and forks."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import put, same, script

import kernelsmith as ks

FOR_EVER = 10**15


@pytest.fixture
def no_switches():
    """Another thread can then run only when this one gives up the GIL."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("kind", ["plain", "blocked", "tested"])
def test_other_threads_run_during_a_loop_and_ctrl_c_ends_it(k, no_switches, kind):
    side = 600 if kind == "blocked" and isinstance(put([0]), np.ndarray) else 4
    u, described = put(np.zeros((side, side), "f4")), threading.Event()

    def step(state, _):
        following = k.wave(ks.window(state[0]), state[1]), state[0]
        described.set()
        return following

    interrupter = threading.Thread(target=lambda: described.wait() and signal.raise_signal(signal.SIGINT))
    interrupter.start()
    with pytest.raises(KeyboardInterrupt) as raised:
        ks.iterate(FOR_EVER, (u, u), step, until=(lambda *_: False) if kind == "tested" else None)
    interrupter.join()
    assert raised.traceback[-1].name == "iterate"
    same(ks.iterate(3, put([0.0]), lambda x, _: k.add_one(x)), [3.0])


def test_threads_share_kernels(k):
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: float(k.total(k.add_one.on(put(np.full(1000, float(n)))))), range(40))
    assert list(totals) == [1000 * (n + 1) for n in range(40)]


FORKS = """
    import os, signal
    def in_child(work):
        if (child := os.fork()) == 0:
            signal.alarm(100)
            try:
                print(work(), flush=True)
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.cpu
def test_the_cpu_works_in_a_fork_and_in_a_fork_of_that():
    text = """
    a = np.ones(2_000_000)
    def work():
        return float(k.total.scan(k.add_one(ks.sort(a)))[-1])
    work()
    in_child(lambda: (work(), in_child(work))[0])
    """
    assert script(FORKS + text).split() == ["4000000.0"] * 2


@pytest.mark.cpu
def test_a_fork_during_another_threads_work_says_why_it_cannot():
    text = """
    import sys, threading
    sys.setswitchinterval(1000)
    threading.Thread(target=lambda: ks.iterate(10**15, np.ones(1), lambda x, _: k.add_one(x)), daemon=True).start()
    threading.Event().wait(0.5)
    in_child(lambda: k.add_one(1.0))
    """
    assert "forked while another thread was running" in script(FORKS + text)


@pytest.mark.gpu
def test_a_fork_has_the_cpu_and_says_why_it_has_no_gpu():
    text = """
    x = k.add_one(ks.asarray(np.ones(1), device=DEVICE))
    in_child(lambda: k.add_one(x))
    in_child(lambda: k.add_one(np.ones(1)).item())
    print(x.item())
    """
    refusal, on_cpu, in_parent = script(FORKS + text).splitlines()
    assert "'spawn'" in refusal and on_cpu == in_parent == "2.0"
