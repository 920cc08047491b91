"""Waiting for a neighbour's next message in a key exchange."""

from typing import TypeVar

from flightsw import SECOND_NS, LinkMessage, Node, NoKey

PATIENCE_NS = 30 * SECOND_NS


class Turn(LinkMessage):
    """One message of an exchange. The number tells it from others on the same link, and names its key."""

    exchange: int


T = TypeVar("T", bound=Turn)


class Talk:
    """One end of one exchange. It gives up when the contact ends or the peer falls silent."""

    def __init__(self, node: Node, peer: str, exchange: int) -> None:
        contact = node.plan.open(node.name, node.now_ns).get(peer)
        if contact is None:
            raise NoKey("the contact ended")
        self.node = node
        self.peer = peer
        self.exchange = exchange
        self.contact = contact

    def say(self, turn: Turn) -> None:
        self.node.send(self.peer, turn, self.contact.end_ns)

    async def hear(self, turn_type: type[T], traffic_bytes: int = 0) -> T:
        """`traffic_bytes` is about how much must cross the link first, either way."""
        slowest_bps = min(self.contact.send_bps, self.contact.receive_bps)
        patience_ns = PATIENCE_NS + int(4 * 8 * traffic_bytes / slowest_bps * SECOND_NS)
        until_ns = min(self.node.now_ns + patience_ns, self.contact.end_ns)
        turn = await self.node.receive(turn_type, until_ns, self._is_ours)
        if turn is None:
            raise NoKey("the contact ended" if until_ns == self.contact.end_ns else "the peer fell silent")
        return turn

    def _is_ours(self, turn: Turn) -> bool:
        return turn.exchange == self.exchange and turn.sender == self.peer
