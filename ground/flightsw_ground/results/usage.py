"""What each node has used: the metrics that it counted, its time on the air, its store and its memory."""

from collections import Counter, defaultdict
from collections.abc import Container

from flightsw import SECOND_NS
from flightsw.declarations import FLIGHTSW
from flightsw_ground.results.account.costs import DIRECTIONS, direction
from flightsw_ground.results.declared import BYTES_ON_AIR, COMMUNICATION_S, Declared, qualified
from flightsw_ground.results.stations import StationUsage
from flightsw_ground.world.radio import Transmission


class Usage:
    """`totals` and `by_node` hold flightsw's own metrics, by name."""

    def __init__(self, nodes: int, declared: Declared, stations: StationUsage) -> None:
        self.totals: defaultdict[str, float] = defaultdict(int)
        self.by_node: list[defaultdict[str, float]] = [defaultdict(int) for _ in range(nodes)]
        self.peak_store_bytes = [0] * nodes
        self.peak_resident_bytes = [0] * nodes
        self.most_resident_bytes = 0
        """Of any satellite."""
        self.cpu_ns: Counter[str] = Counter()
        self.airtimes_s = {each: [0.0] * nodes for each in DIRECTIONS}
        """By direction and satellite."""
        self._declared = declared
        self._stations = stations
        owned = [(declared.metric_owner(counter, name), name) for counter, name in declared.metrics]
        self._plugin_totals: defaultdict[tuple[str, str], float] = defaultdict(
            int, {key: 0 for key in owned if key[0] != FLIGHTSW}
        )

    def add_step(self, index: int, counts: dict[tuple[str, str], float], store_bytes: int) -> None:
        totals, own = self.totals, self.by_node[index]
        for (counter, name), counted in counts.items():
            amount = int(counted) if counted.is_integer() else counted
            if counter == FLIGHTSW or (owner := self._declared.metric_owner(counter, name)) == FLIGHTSW:
                totals[name] += amount
                own[name] += amount
            else:
                self._plugin_totals[owner, name] += amount
        if store_bytes > self.peak_store_bytes[index]:
            self.peak_store_bytes[index] = store_bytes

    def add_transmission(self, sender: int, sent: Transmission) -> None:
        own, receiver, airtime_s = self.by_node[sender], sent.receiver, sent.airtime_ns / SECOND_NS
        if not (sender and receiver):
            self._stations.add_transmission(sender, sent)
        self.totals[BYTES_ON_AIR.name] += sent.sent_bytes
        self.totals[COMMUNICATION_S.name] += (sent.airtime_ns + sent.light_ns) / SECOND_NS
        own[BYTES_ON_AIR.name] += sent.sent_bytes
        own["send_s"] += airtime_s
        self.by_node[receiver]["receive_s"] += airtime_s
        self.airtimes_s[direction(sender, receiver)][sender or receiver] += airtime_s

    def add_peak(self, index: int, resident_bytes: int) -> None:
        self.peak_resident_bytes[index] = max(self.peak_resident_bytes[index], resident_bytes)
        if index:
            self.most_resident_bytes = max(self.most_resident_bytes, resident_bytes)

    def plugin_totals(self, taken: Container[str]) -> dict[str, float]:
        """Each under its own name, unless that is taken or two plugins count under it."""
        totals, declared = {}, self._declared
        uses = Counter(name for _, name in self._plugin_totals)
        for (owner, name), total in sorted(self._plugin_totals.items()):
            clashes = name in taken or (uses[name] > 1 and (owner, name) not in declared.metrics)
            totals[qualified(owner, name) if clashes else declared.metric_name(owner, name)] = total
        return totals
