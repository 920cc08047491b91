"""Double masking (Bonawitz et al.) on a sparse graph (Bell et al.), in Flamingo's two exchanges (Ma et al.).

1. The ground hands out the terms with the model. Each member adds two kinds of mask to its update: one of its
   own, and one for each neighbour, which that neighbour subtracts. It splits every mask's seed into shares,
   encrypts one for each holder, and sends them with the update. Whoever meets several adds them up.
2. The ground tells the holders who survived. Each gives the pads to its shares of the survivors' own seeds,
   and of their seeds with neighbours who dropped out. With enough, the ground takes those masks off.

The masks between survivors are never known, and cancel only in the whole sum. A late update keeps its own
mask, since a holder answers for one list of survivors only.
"""

import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import msgspec
import numpy as np

from flightsw import (
    GROUND,
    SECOND_NS,
    Floats,
    Ground,
    JobCutShort,
    Model,
    Node,
    Satellite,
    ServiceMessage,
    State,
    WeightedMean,
    on_message,
)
from flightsw.learning import Masked, Masking
from flightsw_plugins.privacy.secure_sum import events, parts, shamir
from flightsw_plugins.privacy.secure_sum.holders import choose_holders, patience_ns
from flightsw_plugins.privacy.secure_sum.keys import shared_with
from flightsw_plugins.privacy.secure_sum.parts import Part
from flightsw_plugins.privacy.secure_sum.roster import MaskGraph, Terms, from_bitmap, to_bitmap
from flightsw_plugins.privacy.secure_sum.shamir import Elements
from flightsw_plugins.privacy.secure_sum.vectors import MASK_FLOPS_PER_BYTE, Quantiser, Vector, add_mask

SEED_SIZE = 8
"""In field elements, which makes 128 bits."""


class Survivors(ServiceMessage):
    """From the ground to a holder: whose updates are in the sum. It is no secret, so it waits for no key."""

    terms: Terms
    survivors: bytes
    expires_ns: int


class Pads(ServiceMessage):
    """A holder's answer, encrypted for the ground from end to end."""

    number: int
    pads: bytes


class LastMasked(State):
    number: int = 0


class LastAnswered(State):
    number: int = 0


class Begun(NamedTuple):
    terms: Terms
    time_ns: int


class DoubleMasking(Masking):
    @property
    @abstractmethod
    def quantiser(self) -> Quantiser: ...

    def begin(self, ground: Ground, names: Sequence[str], deadline_ns: int) -> bytes:
        members = [ground.plan.index[name] for name in names if ground.mission.samples[name]]
        holders = choose_holders(ground, members, _silent(ground), deadline_ns, self.least_updates)
        number = ground.state["sums"] = ground.state.get("sums", 0) + 1
        terms = Terms(number, deadline_ns, to_bitmap(members), holders)
        ground.memory["begun"] = Begun(terms, ground.now_ns)
        return msgspec.msgpack.encode(terms)

    async def mask(self, satellite: Satellite, trained: Model, base: Model) -> Masked:
        if not trained.updates:
            return parts.nothing()
        masked = await self._mask(satellite, trained, base, Terms.decode(base.terms))
        if isinstance(masked, str):
            satellite.drop(trained, masked)
            return parts.nothing()
        return masked

    async def _mask(self, satellite: Satellite, trained: Model, base: Model, terms: Terms) -> Masked | str:
        """Or why it cannot."""
        me, graph = satellite.plan.index[satellite.name], MaskGraph(satellite.mission.seed, terms)
        if me not in graph.places:
            return "not in the sum"
        if not len(terms.holders) == len(set(terms.holders)) >= self.least_updates:
            return "too few holders"
        neighbours, architecture = graph.neighbours(me), satellite.mission.architecture
        own_seed = shamir.derive(os.urandom(32), (SEED_SIZE,))
        pair_seeds = [
            shared_with(satellite, each, ("seed", terms.number), (SEED_SIZE,)) for each in neighbours
        ]
        seeds = np.stack([own_seed, *pair_seeds])
        share, rng = (
            _shares_of_weight(satellite, graph)[graph.places[me]],
            satellite.rng("rounding", terms.number),
        )

        def work() -> Vector | None:
            # Nobody can bring an angle into the base's turn once it is masked.
            aligned = architecture.align(trained.parameters[np.newaxis], base.parameters)[0]
            vector = self.quantiser.quantise(aligned, base.parameters, share, rng)
            if vector is not None:
                for seed, peer in zip(seeds, [me, *neighbours], strict=True):
                    add_mask(vector, shamir.to_bytes(seed), _sign(me, peer))
            return vector

        flops = MASK_FLOPS_PER_BYTE * len(seeds) * self.quantiser.size_bytes(architecture.parameter_count)
        try:
            vector = await satellite.compute(work, flops, terms.deadline_ns)
        except JobCutShort as cut:
            return "no charge" if cut.cause == "charge" else "no time to mask"
        if vector is None:
            satellite.emit(events.UpdateOutOfRange())
            return events.OUT_OF_RANGE
        # Stored in the step that first gives the masks away, so that no reset lets them serve again.
        if terms.number <= satellite.load(LastMasked).number:
            return "its masks were used"
        satellite.save(LastMasked(terms.number))
        pads = np.stack([_pads(satellite, holder, me, neighbours, terms) for holder in terms.holders])
        shares = shamir.to_bytes(shamir.split(seeds, pads, terms.threshold))
        satellite.count(events.SUM_BYTES, len(shares))
        return parts.pack(vector, parts.Shares(terms.number, {me: shares}), [trained])

    def add(self, node: Node, masked: Sequence[Masked]) -> Masked:
        if not (kept := parts.read(node, self.quantiser, masked)):
            return parts.nothing()
        return parts.pack(*parts.add(node, self.quantiser, kept), [part.masked for part in kept])

    @on_message(Survivors, Satellite)
    async def give_pads(self, holder: Satellite, request: Survivors) -> None:
        terms, survivors = request.terms, set(from_bitmap(request.survivors))
        graph = MaskGraph(holder.mission.seed, terms)
        if terms.number <= holder.load(LastAnswered).number:
            holder.emit(events.HolderRefused("it has answered for that sum, or a later one"))
        elif not survivors <= graph.places.keys():
            holder.emit(events.HolderRefused("a survivor is not in the sum"))
        elif not survivors or graph.exposed(survivors, self.least_updates):
            holder.emit(events.HolderRefused(events.TOO_FEW))
        else:
            holder.save(LastAnswered(terms.number))
            pads = np.concatenate(
                [
                    _pads(holder, author, author, neighbours, terms)[rows]
                    for author, neighbours, rows in _to_open(graph, survivors)
                ]
            )
            for_ground = shared_with(holder, holder.plan.index[GROUND], ("answer", terms.number), pads.shape)
            answer = Pads(terms.number, shamir.to_bytes(pads + for_ground))
            holder.count(events.SUM_BYTES, len(answer.pads))
            holder.send(GROUND, answer, request.expires_ns)

    @on_message(Pads, Ground)
    async def take_pads(self, ground: Ground, answer: Pads) -> None:
        if answer.number == ground.memory["begun"].terms.number:
            ground.memory["answers"].append(answer)

    async def open(self, ground: Ground, masked: Sequence[Masked], base: Model) -> Model:
        terms, begun_ns = ground.memory["begun"]
        graph, asked_ns = MaskGraph(ground.mission.seed, terms), ground.now_ns
        given = parts.read(ground, self.quantiser, masked, terms.number)
        _silent(ground).difference_update(_authors(given))
        if not (kept := _without_exposed(graph, given, self.least_updates)):
            return _give_up(ground, given, events.TOO_FEW, base)
        survivors = _authors(kept)
        for part in given:
            if survivors.isdisjoint(part.shares.by_author):
                ground.drop(part.masked, events.TOO_FEW)
        answers = await _ask_holders(ground, terms, survivors, patience_ns(ground, terms, begun_ns))
        if len(answers) < terms.threshold:
            return _give_up(ground, kept, events.TOO_FEW_HOLDERS, base)
        total, shares = parts.add(ground, self.quantiser, kept)
        _take_masks_off(ground, total, shares, answers, graph, terms)
        share = _shares_of_weight(ground, graph)[sorted(graph.places[each] for each in survivors)].sum()
        if (mean := self.quantiser.mean(total, len(survivors), share)) is None:
            return _give_up(ground, kept, "its masks did not cancel", base)
        counts = len(survivors), len(graph.members) - len(survivors), len(terms.holders), terms.threshold
        ground.emit(events.SumOpened(*counts, ground.now_ns - asked_ns))
        parameters = np.asarray(base.parameters + mean, ground.mission.design.dtype)
        updates = [update for part in kept for update in part.masked.updates]
        return Model(parameters, sum(part.masked.samples for part in kept), updates, base.round_number)


def _without_exposed(graph: MaskGraph, kept: list[Part], least: int) -> list[Part]:
    """The holders would refuse the whole sum for a few who are cut off, so their parts are left out."""
    while exposed := graph.exposed(_authors(kept), least):
        kept = [part for part in kept if exposed.isdisjoint(part.shares.by_author)]
    return kept


async def _ask_holders(ground: Ground, terms: Terms, survivors: set[int], until_ns: int) -> list[Pads]:
    request, asked_ns = Survivors(terms, to_bitmap(survivors), until_ns), ground.now_ns
    for holder in terms.holders:
        ground.send(ground.plan.names[holder], request, until_ns)
    ground.count(events.SUM_BYTES, len(terms.holders) * len(msgspec.msgpack.encode(request)))
    answers = ground.memory["answers"] = list[Pads]()
    await ground.sleep_until(until_ns, lambda: len(answers) >= terms.threshold)
    ground.count(events.SUM_WAIT_S, (ground.now_ns - asked_ns) / SECOND_NS)
    if len(answers) < terms.threshold:
        _silent(ground).update(set(terms.holders) - {ground.plan.index[each.sender] for each in answers})
    return answers[: terms.threshold]


def _take_masks_off(
    ground: Ground, total: Vector, shares: parts.Shares, answers: list[Pads], graph: MaskGraph, terms: Terms
) -> None:
    encrypted, signs = [], []
    for author, neighbours, rows in _to_open(graph, set(shares.by_author)):
        all_rows = shamir.from_bytes(shares.by_author[author]).reshape(-1, 1 + len(neighbours), SEED_SIZE)
        encrypted.append(all_rows[:, rows])
        signs += [_sign(author, [author, *neighbours][row]) for row in rows]
    holders, shape = [ground.plan.index[each.sender] for each in answers], (len(signs), SEED_SIZE)
    pads = [
        shamir.from_bytes(answer.pads).reshape(shape)
        - shared_with(ground, holder, ("answer", terms.number), shape)
        for holder, answer in zip(holders, answers, strict=True)
    ]
    places = [terms.holders.index(holder) for holder in holders]
    seeds = shamir.recover(np.concatenate(encrypted, axis=1), places, np.stack(pads))
    for seed, sign in zip(seeds, signs, strict=True):
        add_mask(total, shamir.to_bytes(seed), -sign)


def _to_open(graph: MaskGraph, survivors: set[int]) -> Iterator[tuple[int, list[int], list[int]]]:
    """Each survivor, its neighbours, and the seeds that may be known: its own, and those with dropouts."""
    for author in sorted(survivors):
        neighbours = graph.neighbours(author)
        yield (
            author,
            neighbours,
            [0, *(row for row, each in enumerate(neighbours, 1) if each not in survivors)],
        )


def _pads(node: Node, peer: int, author: int, neighbours: list[int], terms: Terms) -> Elements:
    """Between an author and a holder, one for each seed. False terms would give useless ones."""
    purpose = "pads", terms.number, author, neighbours
    return shared_with(node, peer, purpose, (1 + len(neighbours), SEED_SIZE))


def _sign(author: int, peer: int) -> int:
    return 1 if author <= peer else -1


def _shares_of_weight(node: Node, graph: MaskGraph) -> Floats:
    """Each member's, in the ring's order. Every node knows how many rows each has."""
    mission, aggregator = node.mission, cast(WeightedMean, node.mission.aggregator)
    samples = np.array([mission.samples[node.plan.names[each]] for each in graph.places])
    with node.calling(aggregator, "weights"):
        weights = aggregator.weights(samples, np.ones_like(samples), np.zeros_like(samples))
    shares: Floats = weights / weights.sum()
    return shares


def _authors(some: list[Part]) -> set[int]:
    return {author for part in some for author in part.shares.by_author}


def _silent(ground: Ground) -> set[int]:
    """Holders whose silence kept a sum closed. They are passed over until an update of theirs arrives."""
    silent: set[int] = ground.memory.setdefault("silent", set())
    return silent


def _give_up(ground: Ground, given: list[Part], reason: str, base: Model) -> Model:
    ground.emit(events.SumNotOpened(len(_authors(given)), reason))
    for part in given:
        ground.drop(part.masked, reason)
    return base
