"""Key loaded before launch. It is random throughout and finite, so it can serve as a one-time pad."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from flightsw import KeyPool, Mission, Node, NoKey, option


@dataclass(frozen=True)
class Preshared:
    """Each link is launched with its own key, and gets no more."""

    name: ClassVar[str] = "preshared"

    preloaded_bytes: int | None = option(
        None,
        "Key for each link, half for each direction. Left out, enough for two models a round each way.",
        ge=0,
        le=2**26,
    )

    def prepare(self, mission: Mission) -> Self:
        if self.preloaded_bytes is not None:
            return self
        cipher = mission.cipher
        draws = -(-2 * mission.settings.training.rounds // cipher.messages_per_key)
        return replace(self, preloaded_bytes=2 * max(draws, 8) * cipher.key_bytes(mission.model_bytes))

    async def establish(self, node: Node, pool: KeyPool) -> None:
        raise NoKey("its pre-shared key is used up; raise security.preloaded_bytes")
