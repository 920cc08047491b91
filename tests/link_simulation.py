"""Custody and transfer alone: a ring of nodes with no handlers, over a channel that loses frames."""

import heapq
import random
from collections import Counter
from itertools import count, pairwise
from types import SimpleNamespace

import msgspec
import numpy as np

from flightsw import NEVER_NS, SECOND_NS, ContactPlan
from flightsw.executive.core import Core
from flightsw.executive.flash import serve_blobs, without_blobs
from flightsw.executive.meter import Meter
from flightsw.executive.software import Provision
from flightsw.link.custody import OUTBOX, Custody
from flightsw.link.frames import split_run
from flightsw.link.message import Delivery, PackedMessage
from flightsw.link.pieces import cut
from flightsw.plan import WINDOW, airtime_ns
from flightsw.settings import FlightSettings, Routing
from flightsw_plugins.security import AesGcm

LIGHT_NS = 10_000_000
FRAME_BYTES = 256
END_NS = 200_000 * SECOND_NS


class Relay:
    """One node. Only `records` survives a reset."""

    def __init__(self, ring, index):
        self._ring, self.index, self.records, self.wake_ns = ring, index, {}, 0
        self.boot()

    def boot(self):
        names = self._ring.plan.names
        secrets = dict.fromkeys(names, b"secret")
        provision = Provision(names[self.index], secrets, dict.fromkeys(names, bytes(2**16)))
        self.core = Core(self._ring.mission, provision, without_blobs(self.records), self._serve, Meter())
        self.custody = Custody(self.core, self)

    def _serve(self, device, request):
        return serve_blobs(self.records, self.records.update, request)

    def stored(self):
        return [PackedMessage.decode(self.core.store[key]) for key in self.core.store.numbered(OUTBOX)]

    def inbox_overflow(self, message):
        return None

    def note_hop(self, message, peer):
        pass

    def drop(self, message, reason):
        self._ring.counts["messages_dropped"] += 1

    def settled_until_ns(self, parcel):
        return 0

    def next_hop(self, parcel):
        """The shorter way round that has no link to avoid."""
        names, size = self._ring.plan.satellites, len(self._ring.plan.satellites)
        ways = []
        for step in (1, -1):
            way = [self.index - 1]
            while names[way[-1]] != parcel.destination:
                way.append((way[-1] + step) % size)
            if not any((names[a], names[b]) in parcel.avoid for a, b in pairwise(way)):
                ways.append(way)
        return names[min(ways, key=len)[1]] if ways else None


class Ring:
    """Satellites 1 to `size`. `outages` holds (sender, receiver, start_s, end_s), each for one direction."""

    def __init__(
        self,
        size,
        loss=0.0,
        seed=0,
        rate_bps=1e6,
        outages=(),
        shortcuts=(),
        frame_bytes=FRAME_BYTES,
        **routing,
    ):
        pairs = {tuple(sorted((at, at % size + 1))) for at in range(1, size + 1)} | set(shortcuts)
        windows = [(a, b, 0, END_NS, rate_bps, rate_bps, LIGHT_NS) for a, b in sorted(pairs)]
        self.plan = ContactPlan([f"s{at}" for at in range(1, size + 1)], np.array(windows, WINDOW))
        settings = FlightSettings(routing=Routing(**routing))
        self.mission = SimpleNamespace(
            plan=self.plan,
            settings=settings,
            settings_of=lambda _: settings,
            cipher=AesGcm(),
            frame_bytes=frame_bytes,
            model_bytes=0,
        )
        self.relays = {at: Relay(self, at) for at in range(1, size + 1)}
        self.loss, self.rate_bps, self.outages, self.rng = loss, rate_bps, outages, random.Random(seed)
        self.now_ns = self.bytes_on_air = 0
        self.sent, self.arrivals, self.counts, self.taken = [], [], Counter(), Counter()
        self.most_copies = self.deepest_outbox = 0
        self._queue, self._order, self._free_ns = [], count(), Counter()

    def send(self, source, destination, size_bytes, at_s=0):
        body = self.rng.randbytes(size_bytes)
        message = PackedMessage(source, destination, len(self.sent) + 1, Delivery.SEALED, 0, None, body, [])
        self.sent.append(message)
        self._post(round(at_s * SECOND_NS), source, message)

    def send_in_pieces(self, source, destination, size_bytes, padding_bytes=0):
        body = self.rng.randbytes(size_bytes)
        whole = PackedMessage(source, destination, len(self.sent) + 1, Delivery.SEALED, 0, None, body, [])
        for relay in self.relays.values():
            relay.core.links = relay.core.links._replace(bulk_bytes=size_bytes + padding_bytes)
        self.mission.model_bytes = size_bytes + padding_bytes
        for piece in cut(whole, [msgspec.Raw(b"\x90")], padding_bytes, self.plan):
            self.sent.append(piece)
            self._post(0, source, piece)
        return whole

    def reset(self, index, at_s):
        self._post(round(at_s * SECOND_NS), index, "reset")

    def run(self, checked=True, until_ns=END_NS):
        """Until nothing is left to do. At every step, each message must be stored somewhere or delivered."""
        live = set()
        while self._queue and self._queue[0][0] < until_ns:
            self.now_ns, _, index, happening = heapq.heappop(self._queue)
            relay = self.relays[index]
            if happening is None and relay.wake_ns != self.now_ns:
                continue
            dropped = self.counts["messages_dropped"]
            if not self._step(relay, happening) or not checked:
                continue
            if isinstance(happening, PackedMessage) and self.counts["messages_dropped"] == dropped:
                live.add(happening.sequence)
            live -= {message.sequence for _, message in self.arrivals}
            copies = Counter(each.sequence for node in self.relays.values() for each in node.stored())
            assert live <= set(copies), "a message was acknowledged, and nobody has it"
            self.most_copies = max([self.most_copies, *copies.values()])
            self.deepest_outbox = max(self.deepest_outbox, len(relay.custody))
        return self

    def _step(self, relay, happening):
        """True if the store changed."""
        if happening == "reset":
            relay.boot()
        core, custody = relay.core, relay.custody
        core.now_ns = self.now_ns
        if isinstance(happening, PackedMessage):
            custody.send(happening)
        elif isinstance(happening, tuple):
            heard = custody.hear(self.plan.names[happening[0]], happening[1])
            self.arrivals += [(self.now_ns, message) for message in heard]
        custody.dispatch()
        bursts, wake_ns = custody.transmit()
        list(custody.waits())
        writes = core.store.take_writes()
        for key, record in writes.items():
            if record is None:
                relay.records.pop(key, None)
                continue
            relay.records[key] = record
            if key.startswith(OUTBOX):
                self.taken[relay.index, PackedMessage.decode(core.store[key]).sequence] += 1
        self.counts.update(event.name for event in core.events)
        core.events.clear()
        for window, runs in bursts:
            self._transmit(relay.index, window, [frame for run in runs for frame in split_run(run)])
        if wake_ns != relay.wake_ns and wake_ns != NEVER_NS:
            relay.wake_ns = max(wake_ns, self.now_ns + 1)
            self._post(relay.wake_ns, relay.index, None)
        return bool(writes)

    def _transmit(self, sender, window, frames):
        a, b = self.plan.windows[["a", "b"]][window].tolist()
        link, size_bytes = (sender, a + b - sender), sum(map(len, frames))
        self.bytes_on_air += size_bytes
        self._free_ns[link] = max(self.now_ns, self._free_ns[link]) + airtime_ns(size_bytes, self.rate_bps)
        if any(each[:2] == link and each[2] <= self.now_ns / SECOND_NS < each[3] for each in self.outages):
            return
        if burst := b"".join(frame for frame in frames if self.rng.random() >= self.loss):
            self._post(self._free_ns[link] + LIGHT_NS, link[1], (sender, burst))

    def _post(self, time_ns, index, happening):
        heapq.heappush(self._queue, (time_ns, next(self._order), index, happening))
