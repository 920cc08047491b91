"""One executive, stepped by hand: the order in which handlers run, and what a step costs, by counting."""

import gc
import sys
from dataclasses import dataclass
from functools import cache, partial

import pytest

from flightsw import NEVER_NS, SECOND_NS, Ground, Message, Service, hookimpl, on_boot, on_message
from flightsw.executive.core import Core
from flightsw.executive.executive import Executive
from flightsw.executive.meter import Meter
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight, provision
from support import SMALL

HANDLERS = []


class Start(Message):
    """Starts one of `HANDLERS`, by its place."""

    handler: int


@dataclass(frozen=True)
class Scripted(Service):
    """Runs the first of `HANDLERS` at boot."""

    name = "scripted"

    @on_boot(Ground)
    async def boot(self, ground):
        await HANDLERS[0](ground)

    @on_message(Start)
    async def start(self, ground, start):
        await HANDLERS[start.handler](ground)


class Plugins:
    @hookimpl
    def services(self):
        return [Scripted]


@cache
def flight():
    prepared = prepare_flight(load("default", SMALL | {"security.keys": "preshared"}, plugins=[Plugins()]))
    prepared.mission.plugins.remove(prepared.mission.mode)
    return prepared


class Note(Message):
    number: int


class Rig:
    """The ground, with no mode."""

    def __init__(self, *handlers):
        HANDLERS[:] = handlers
        self.records = {}
        self.boot(0)

    def boot(self, now_ns):
        self.executive = Executive(
            Core(flight().mission, provision(flight())[0], self.records, None, Meter())
        )
        return self.step(now_ns)

    def step(self, now_ns):
        self.executive.work()
        self.outputs = self.executive.step(now_ns, [])
        self.records = {key: each for key, each in (self.records | self.outputs.writes).items() if each}
        return self.outputs

    def cost(self, now_ns):
        """The lines of Python that a step runs, and the bytes that it writes."""
        lines = 0

        def trace(_frame, event, _argument):
            nonlocal lines
            lines += event == "line"
            return trace

        # Or the handlers of an earlier rig, as they are collected, would count as lines.
        gc.collect()
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            self.executive.work()
            outputs = self.executive.step(now_ns, [])
        finally:
            sys.settrace(before)
        return lines, sum(len(each or b"") for each in outputs.writes.values())


def start(ground, handler, times=1):
    for _ in range(times):
        ground.send(ground.name, Start(handler))


async def sleeps(ground):
    await ground.sleep(1000)


async def receives(ground):
    await ground.receive(Note, 1000 * SECOND_NS)


async def computes(ground):
    await ground.compute(lambda: None, 1e15)


async def ticks(ground, each_second=lambda: None):
    while True:
        await ground.sleep(1)
        each_second()


async def with_many_handlers(handler, count, ground):
    start(ground, HANDLERS.index(handler), count)
    await ticks(ground)


async def with_a_backlog(count, ground):
    for number in range(count):
        ground.send(ground.name, Note(number), 1000 * SECOND_NS)
    while True:
        await ground.sleep(1)
        await ground.receive(Note)


async def with_much_state(count, ground):
    ground.for_plugin("another").state.update(dict.fromkeys(map(str, range(count)), 0))
    await ticks(ground, lambda: ground.state.update(keys=list(ground.state)))


async def with_a_long_journal(count, ground):
    if not ground.memory:
        ground.memory["is started"] = True
        start(ground, 0)
        return
    for number in range(count):
        ground.send(ground.name, Note(number))
    await ticks(ground, lambda: ground.send(ground.name, Note(0)))


@pytest.mark.parametrize(
    "script",
    [
        *(partial(with_many_handlers, each) for each in (sleeps, receives, computes)),
        with_a_backlog,
        with_much_state,
        with_a_long_journal,
    ],
)
def test_a_step_costs_the_same_however_much_is_waiting(script):
    costs = []
    for count in (10, 300):
        rig = Rig(partial(script, count), sleeps, receives, computes)
        rig.step(SECOND_NS)
        costs.append(rig.cost(2 * SECOND_NS))
    (few_lines, few_bytes), (many_lines, many_bytes) = costs
    assert many_lines <= few_lines + 20  # The meter takes one of two ways, by the clock.
    assert many_bytes <= few_bytes + 8  # Counters have more digits.


def test_where_is_asked_once_of_each_message_until_another_handler_has_run():
    asked, wanted, got = [], [], []

    async def waits(ground):
        for number in range(3):
            ground.send(ground.name, Note(number))
        start(ground, 1)
        note = await ground.receive(
            Note, where=lambda note: asked.append(note.number) or note.number in wanted
        )
        got.append((ground.now_ns, note.number))

    async def changes_its_mind(ground):
        await ground.sleep_until(100)
        wanted.append(1)

    rig = Rig(waits, changes_its_mind)
    asked.clear()
    rig.step(50)
    assert not asked
    rig.step(100)
    assert got == [(100, 1)]


def test_handlers_resume_in_the_order_that_they_started_whatever_woke_them():
    order = []

    async def receiver(name, ground):
        await ground.receive(Note)
        order.append(name)

    async def sender(ground):
        await ground.sleep_until(10)
        start(ground, 5)
        for number in range(2):
            ground.send(ground.name, Note(number))
        order.append("sender")

    async def sleeper(ground):
        await ground.sleep_until(5)
        order.append("sleeper")

    async def newcomer(_ground):
        order.append("newcomer")

    async def boot(ground):
        for handler in range(1, 5):
            start(ground, handler)

    Rig(boot, partial(receiver, "older"), sender, partial(receiver, "younger"), sleeper, newcomer).step(10)
    assert order == ["sender", "younger", "sleeper", "older", "newcomer"]


def test_a_node_is_not_woken_for_a_wait_that_has_ended_or_a_message_that_was_taken():
    async def script(ground):
        start(ground, 1)
        for _ in range(100):
            await ground.receive(Note, 500 * SECOND_NS)

    async def sends(ground):
        for number in range(101):
            await ground.sleep_until(number + 1)
            ground.send(ground.name, Note(number), (number + 1) * SECOND_NS)

    rig = Rig(script, sends)
    assert [rig.step(now_ns).wake_ns for now_ns in range(1, 102)] == [*range(2, 102), 101 * SECOND_NS]
    assert rig.step(101 * SECOND_NS).counts == {("flightsw", "messages_unread"): 1}
    assert rig.outputs.wake_ns == NEVER_NS


def test_a_rerun_repeats_nothing_that_is_on_any_page_of_its_journal():
    done = []

    async def work(number):
        done.append(number)
        return number

    async def boot(ground):
        if not ground.now_ns:
            start(ground, 1)

    async def handler(ground):
        for number in range(15):
            assert await ground.once("work", partial(work, number)) == number
            await ground.sleep_until(number + 1)

    rig = Rig(boot, handler)
    for now_ns in range(1, 16):
        rig.boot(now_ns) if now_ns in (3, 12, 13) else rig.step(now_ns)
    assert done == list(range(15))
    assert not [key for key in rig.records if key.startswith(("journal/", "in/"))]
