"""Updates that nobody but their authors can read, and that still add up.

A mode that declares `masks_updates` makes four calls in each round:

    base = ground.begin_sum(model, names, deadline_ns)  # handed out in place of the model
    masked = await satellite.mask(trained, base)        # sent in place of the trained model
    partial = node.merge(masked_ones, base)             # wherever they meet on the way
    merged = await ground.open_sum(partials, base)

While a `Masking` flies they go to it. Otherwise nothing is masked, and the last two are plain merges.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flightsw.contracts import Service
from flightsw.learning.model import Masked, Model

if TYPE_CHECKING:
    from flightsw.learning.nodes import Ground, Node, Satellite
    from flightsw.mission import Mission


class Masking(Service):
    """A service that hides each update in a sum. While one flies, no update leaves a satellite unmasked.

    Its `prepare` refuses a mode that does not declare `masks_updates`.
    """

    @property
    @abstractmethod
    def least_updates(self) -> int:
        """The fewest that a sum may be opened with. No round is begun with fewer satellites."""

    @abstractmethod
    def overhead_bytes(self, mission: "Mission") -> int:
        """What a masked update may take beyond four bytes a parameter, for planning."""

    @abstractmethod
    def begin(self, ground: "Ground", names: Sequence[str], deadline_ns: int) -> bytes:
        """The terms of a new sum over some satellites' updates. They travel as the model's `terms`."""

    @abstractmethod
    async def mask(self, satellite: "Satellite", trained: Model, base: Model) -> Masked:
        """What a satellite adds to a sum. An update that it cannot add is dropped, with the reason."""

    @abstractmethod
    def add(self, node: "Node", masked: Sequence[Masked]) -> Masked:
        """The sum of some, still masked."""

    @abstractmethod
    async def open(self, ground: "Ground", masked: Sequence[Masked], base: Model) -> Model:
        """The average of the updates in the newest sum; or `base`, with them dropped and the reason."""
