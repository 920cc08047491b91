import time

import pytest

from flightsw.executive.meter import WHEREABOUTS_BYTES, Meter, read_whereabouts


def spin(duration_ns):
    """Returns the CPU time that it took."""
    started_ns = time.thread_time_ns()
    while (spent_ns := time.thread_time_ns() - started_ns) < duration_ns:
        pass
    return spent_ns


def test_a_plugin_is_charged_for_its_work_and_not_for_its_waits_or_its_callees():
    meter, spent_ns = Meter(), {"outer": 0, "inner": 0}
    for _ in range(20):
        with meter.call("outer", "hook"):
            spent_ns["outer"] += spin(1_000_000)
            time.sleep(0.002)
            for _ in range(30):
                with meter.call("inner", "hook"):
                    spent_ns["inner"] += spin(30_000)
        spin(1_000_000)
    assert meter.spent_ns == pytest.approx(spent_ns, rel=0.3)


def test_short_calls_do_not_each_read_the_cpu_clock(monkeypatch):
    readings, wall_ns = [], iter(range(10**9, 10**10, 1000))
    monkeypatch.setattr("flightsw.executive.meter.thread_time_ns", lambda: readings.append(0) or 0)
    monkeypatch.setattr("flightsw.executive.meter.perf_counter_ns", wall_ns.__next__)
    meter = Meter()
    for _ in range(100):
        with meter.call("plugin", "hook"):
            pass
    assert (len(readings), meter.spent_ns) == (1, {"plugin": 100_000})


def test_the_page_and_a_fault_name_the_innermost_hook():
    page = bytearray(WHEREABOUTS_BYTES)
    meter = Meter(memoryview(page))
    with meter.call("mode mine", "train"):
        with meter.call("learner mlp", "score", timed=False):
            assert read_whereabouts(page) == ("learner mlp", "score")
        assert read_whereabouts(page) == ("mode mine", "train")
    with pytest.raises(KeyError) as raised, meter.call("mode mine", "train"), meter.call("codec x", "encode"):
        raise KeyError
    culprit = meter.culprit(raised.value)
    assert (culprit.plugin, culprit.hook) == ("codec x", "encode")
