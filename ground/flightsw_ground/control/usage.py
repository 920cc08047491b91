"""What each node has used: the metrics that it counted, its time on the air, its store and its memory."""

from collections import Counter, defaultdict

from flightsw import SECOND_NS
from flightsw_ground.emulator.radio import Transmission


class Usage:
    def __init__(self, nodes: int) -> None:
        self.totals: defaultdict[str, float] = defaultdict(int)
        self.by_node: list[defaultdict[str, float]] = [defaultdict(int) for _ in range(nodes)]
        self.peak_store_bytes = [0] * nodes
        self.peak_resident_bytes = [0] * nodes
        self.cpu_ns: Counter[str] = Counter()

    def add(self, index: int, metric: str, amount: float = 1) -> None:
        self.totals[metric] += amount
        self.by_node[index][metric] += amount

    def add_step(self, index: int, counts: dict[str, float], store_bytes: int) -> None:
        for metric, amount in counts.items():
            self.add(index, metric, int(amount) if amount.is_integer() else amount)
        self.peak_store_bytes[index] = max(self.peak_store_bytes[index], store_bytes)

    def add_transmission(self, sender: int, sent: Transmission) -> None:
        self.add(sender, "bytes_on_air", sent.sent_bytes)
        self.totals["communication_s"] += (sent.airtime_ns + sent.light_ns) / SECOND_NS
        self.by_node[sender]["send_s"] += sent.airtime_ns / SECOND_NS
        self.by_node[sent.receiver]["receive_s"] += sent.airtime_ns / SECOND_NS

    def add_peak(self, index: int, resident_bytes: int) -> None:
        self.peak_resident_bytes[index] = max(self.peak_resident_bytes[index], resident_bytes)
