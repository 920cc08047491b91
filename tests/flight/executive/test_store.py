import numpy as np
import pytest
from hypothesis import given, strategies as st

from flightsw import Model
from flightsw.errors import StoreFull
from flightsw.executive.blobs import BLOB_BYTES
from flightsw.executive.flash import LocalFlash, serve_blobs, without_blobs
from flightsw.executive.store import PluginState, Store
from flightsw.learning.stored import stored_updates

changes = st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.binary(max_size=4)))


@given(st.lists(changes))
def test_the_hosts_records_always_boot_the_same_store(steps):
    store, records = Store({}), {}
    for step in steps:
        for key, value in step:
            if value is None:
                store.pop(key, None)
            else:
                store[key] = value
        records = {
            key: record for key, record in (records | store.take_writes()).items() if record is not None
        }
        booted = Store(records)
        assert (dict(booted), booted.size_bytes) == (dict(store), store.size_bytes)


def test_a_damaged_record_is_named_and_erased():
    store = Store({})
    store.update(sound=b"1234", damaged=b"1234")
    records = store.take_writes()
    booted = Store(records | {"damaged": b"0" + records["damaged"][1:]})
    assert (dict(booted), booted.corrupt, booted.take_writes()) == (
        {"sound": b"1234"},
        ["damaged"],
        {"damaged": None},
    )


def test_state_keeps_models_exactly_and_the_host_can_find_their_updates():
    store = Store({})
    PluginState(store, "state/")["kept"] = {
        "models": [Model(np.array([0.1, 1e-300]), 5, (7, 8), 2)],
        "n": np.int64(3),
    }
    records = store.take_writes()
    kept = PluginState(Store(records), "state/")["kept"]
    [model] = kept["models"]
    assert (model.parameters.tolist(), model.samples, model.round_number, kept["n"]) == (
        [0.1, 1e-300],
        5,
        2,
        3,
    )
    assert stored_updates(records) == [7, 8]


class Host:
    """Keeps a node's records, and counts what it is asked for."""

    def __init__(self, limit_bytes=np.inf, local=None):
        self.records, self.limit_bytes, self.local, self.calls = {}, limit_bytes, local, 0
        self.boot()

    def boot(self):
        self.store = Store(without_blobs(self.records), self.limit_bytes, self.serve, self.local)
        self.state = PluginState(self.store, "state/")

    def serve(self, request):
        self.calls += 1
        return serve_blobs(self.records, self.records.update, request)

    def commit(self):
        written = self.records | self.store.take_writes()
        self.records.clear()
        self.records |= {key: record for key, record in written.items() if record is not None}
        if self.local:
            self.local.commit()

    @property
    def size_bytes(self):
        return sum(map(len, self.records.values())) + (self.local.size_bytes if self.local else 0)


def large_model(seed, size=600_000):
    return Model(np.random.default_rng(seed).random(size, np.float32), 5, (seed,))


@given(st.lists(st.tuples(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3))), st.booleans())))
def test_blobs_last_exactly_as_long_as_a_committed_record_needs_them(steps):
    values = [None, b"small", bytes(BLOB_BYTES), b"x" * (1 << 20) + b"y"]
    host, committed = Host(), {}
    for step, fails in steps[:6]:
        for key, choice in step[:4]:
            host.store.discard(key) if values[choice] is None else host.store.update({key: values[choice]})
        if fails:
            host.boot()
        else:
            committed = dict(host.store)
        host.commit()
        assert dict(host.store) == committed
        blob_bytes = sum(len(record) for key, record in host.records.items() if key.startswith("blob/"))
        assert blob_bytes == sum(len(each) for each in set(committed.values()) if len(each) >= BLOB_BYTES)


@given(st.lists(st.tuples(st.dictionaries(st.sampled_from("abc"), st.integers(0, 3)), st.booleans())))
def test_a_node_that_keeps_its_own_blobs_has_the_same_store_after_any_step_that_fails(steps):
    """A step may fail as late as the sending of its writes, by when it has erased what it no longer needs."""
    values = [None, b"small", bytes(BLOB_BYTES), b"x" * BLOB_BYTES + b"y"]
    hosts, committed = [Host(), Host(local=LocalFlash())], {}
    for step, fails in steps[:6]:
        changes = {key: values[choice] for key, choice in step.items()}
        committed |= {} if fails else changes
        for host in hosts:
            host.state.update(changes)
            if fails:
                host.store.take_writes()
                host.boot()
            host.commit()
            assert dict(host.state) == committed
        assert hosts[0].size_bytes == hosts[1].size_bytes
        assert not any(key.startswith("blob/") for key in hosts[1].records)


def test_the_host_finds_the_updates_of_a_node_that_keeps_its_own_blobs():
    host = Host(local=LocalFlash())
    host.state.update(alone=large_model(1), among_much=[large_model(2), "x" * BLOB_BYTES])
    host.commit()
    assert sum(map(len, host.records.values())) < 2 * BLOB_BYTES
    assert stored_updates(host.records) == [1, 2]


def test_a_large_model_is_stored_and_counted_once_and_read_only_when_it_is_used():
    model, host = large_model(1), Host(limit_bytes=3e6)
    host.state.update(one=model, other={"again": model.with_parameters(model.parameters.copy())})
    host.commit()
    assert 2.4e6 < host.store.size_bytes <= host.size_bytes < 2.41e6
    host.boot()
    calls, kept = host.calls, host.state["other"]["again"]
    assert (kept.updates, host.calls) == ((1,), calls)
    assert kept.parameters.dtype == np.float32
    assert np.array_equal(kept.parameters, model.parameters)
    assert stored_updates(host.records) == [1, 1]
    with pytest.raises(StoreFull):
        host.state["one"] = large_model(2)
    assert host.state["one"].updates == (1,)


def test_a_model_in_hand_outlives_its_record():
    host = Host()
    host.state["model"] = large_model(1)
    host.commit()
    in_hand = host.state.pop("model")
    host.commit()
    assert not host.records
    assert np.array_equal(in_hand.parameters, large_model(1).parameters)
    host.state["model"] = in_hand
    host.commit()
    host.boot()
    assert np.array_equal(host.state["model"].parameters, large_model(1).parameters)


def test_what_was_stored_does_not_change_with_the_array_that_it_came_from():
    host, values = Host(), np.ones(10_000)
    host.state["model"] = Model(values)
    values[:] = 2
    assert (host.state["model"].parameters == 1).all()


def test_a_model_that_has_just_been_stored_is_not_read_back_and_no_more_is_kept_after_the_step():
    host = Host()
    host.state["model"] = large_model(1)
    calls = host.calls
    assert np.array_equal(host.state["model"].parameters, large_model(1).parameters)
    assert host.calls == calls
    host.commit()
    assert np.array_equal(host.state["model"].parameters, large_model(1).parameters)
    assert host.calls > calls


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, bool, "datetime64[s]"])
def test_a_large_array_in_state_comes_back_as_a_copy_of_its_own(dtype):
    host, values = Host(), np.arange(120_000).reshape(300, 400).astype(dtype).T
    host.state["kept"] = [values, values.copy()]
    host.commit()
    assert host.store.size_bytes < values.nbytes + 200
    host.boot()
    host.state["kept"][0][:] = 0
    for each in host.state["kept"]:
        assert each.dtype == dtype
        assert np.array_equal(each, values)


def test_large_bytes_in_state_share_the_blob_of_a_model_with_the_same_values():
    host, model = Host(), large_model(1)
    host.state.update(model=model, view=model.parameters.data, copy=model.parameters.tobytes())
    host.commit()
    assert host.store.size_bytes < 2.41e6
    host.boot()
    assert host.state["view"] == host.state["copy"] == model.parameters.tobytes()


def test_each_plugin_has_a_little_room_whatever_another_has_taken():
    store = Store({}, limit_bytes=20_000)
    greedy, modest = PluginState(store, "state/greedy/"), PluginState(store, "state/modest/")
    greedy["all"] = bytes(19_900)
    modest["one"] = bytes(3000)
    with pytest.raises(StoreFull):
        modest["two"] = bytes(3000)
    assert (list(modest), list(greedy), len(store)) == (["one"], ["all"], 2)
