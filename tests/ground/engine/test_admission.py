from hypothesis import given, strategies as st

from flightsw_ground.engine.process_host import Admission


class Waiting:
    def __init__(self, time_ns):
        self.time_ns, self.is_started = time_ns, False

    def start(self):
        self.is_started = True


def asking(admission, times_ns):
    hosts = [Waiting(time_ns) for time_ns in times_ns]
    for host in hosts:
        admission.ask(host, host.time_ns)
    return hosts


def test_requests_past_the_places_wait_until_one_leaves():
    admission = Admission(2)
    hosts = asking(admission, [1, 2, 3, 3])
    assert [each.is_started for each in hosts] == [True, True, False, False]
    admission.leave(hosts[0])
    admission.leave(hosts[0])
    assert [each.is_started for each in hosts] == [True, True, True, False]


@given(st.integers(1, 4), st.lists(st.integers(0, 9) | st.none(), max_size=40))
def test_later_requests_never_keep_the_soonest_from_starting(places, actions):
    """A number asks for that time, and None takes the soonest reply."""
    admission, hosts = Admission(places), []
    for time_ns in actions:
        if time_ns is not None:
            hosts = sorted(hosts + asking(admission, [time_ns]), key=lambda each: each.time_ns)
        elif hosts:
            admission.leave(hosts.pop(0))
        assert all(each.is_started for each in hosts[:places])
