"""The key pool of one link, at one end.

A key source adds blocks, with the same id at both ends. Each direction owns half of every block, so the
two ends never draw the same byte. The sender records what it draws as spent in the same step that sends
it, and names the spans in the message; the receiver looks them up. Since a block is named, not counted,
an end that missed one (it reset half-way through an exchange) is out by that block only.
"""

from typing import NamedTuple

import msgspec

from flightsw.executive.core import Core

_PRELOADED = -1


class Span(NamedTuple):
    block: int
    offset: int
    size: int


class _Block(msgspec.Struct, array_like=True):
    half_bytes: int
    spent_bytes: int = 0


class KeyPool:
    def __init__(self, core: Core, peer: str) -> None:
        self.peer = peer
        self.wanted_bytes = 0
        """How much to `add` so that the messages which now wait can go."""
        self.blocks_added = 0
        self._store = core.store
        self._count = core.count
        self._sending_half = 0 if core.index < core.mission.plan.index[peer] else 1
        self._preloaded = core.provision.pads.get(peer, b"")
        self._limit_bytes = core.mission.settings.security.pool_kib << 10
        launched = {_PRELOADED: _Block(len(self._preloaded) // 2)} if self._preloaded else {}
        self._blocks = core.store.load(f"pool/{peer}", dict[int, _Block]) or launched

    @property
    def available_bytes(self) -> int:
        """What this end can still draw."""
        return sum(block.half_bytes - block.spent_bytes for block in self._blocks.values())

    def add(self, block_id: int, key: bytes) -> None:
        """Add new key. The id, from 0 to 2**63, is the same at both ends and never used again on the link."""
        if block_id in self._blocks or block_id < 0:
            raise ValueError(f"Key block {block_id} on the link to {self.peer} is negative or not new")
        key = key[: self._limit_bytes]
        self._store[f"key/{self.peer}/{block_id}"] = key
        self._blocks[block_id] = _Block(len(key) // 2)
        self.blocks_added += 1
        self._count("key_bytes_added", len(key) // 2)
        made = {each: block for each, block in self._blocks.items() if each != _PRELOADED}
        excess_bytes = 2 * sum(block.half_bytes for block in made.values()) - self._limit_bytes
        for oldest, block in made.items():
            if excess_bytes <= 0:
                break
            excess_bytes -= 2 * block.half_bytes
            del self._blocks[oldest], self._store[f"key/{self.peer}/{oldest}"]
        self._save()

    def draw(self, size: int) -> tuple[list[Span], bytes] | None:
        """Spend key for sending: where it lies, and its bytes. None if there is too little."""
        if size > self.available_bytes:
            return None
        self._count("key_bytes_spent", size)
        spans = []
        for block_id, block in self._blocks.items():
            if taken := min(size, block.half_bytes - block.spent_bytes):
                if block_id == _PRELOADED and not block.spent_bytes:
                    self._count("key_bytes_added", block.half_bytes)
                spans.append(Span(block_id, block.spent_bytes, taken))
                block.spent_bytes += taken
                size -= taken
        self._save()
        return spans, self._read(spans, self._sending_half)

    def look_up(self, spans: list[Span]) -> bytes | None:
        """The key that the peer drew; None if this end does not have it."""
        known = len({span.block for span in spans}) == len(spans) and all(
            block in self._blocks and 0 <= offset < offset + size <= self._blocks[block].half_bytes
            for block, offset, size in spans
        )
        return self._read(spans, 1 - self._sending_half) if known else None

    def abandon(self, spans: list[Span]) -> None:
        """Stop drawing from blocks that the peer does not have."""
        for span in spans:
            if block := self._blocks.get(span.block):
                block.spent_bytes = block.half_bytes
        self._save()

    def _read(self, spans: list[Span], half: int) -> bytes:
        pieces = []
        for block_id, offset, size in spans:
            key = self._preloaded if block_id == _PRELOADED else self._store[f"key/{self.peer}/{block_id}"]
            start = half * self._blocks[block_id].half_bytes + offset
            pieces.append(key[start : start + size])
        return b"".join(pieces)

    def _save(self) -> None:
        self._store.save(f"pool/{self.peer}", self._blocks)
