"""Reads which models a store holds, so that their updates can be accounted for when its node is gone."""

from collections.abc import Iterator, Mapping

from flightsw.executive.inbox import INBOX
from flightsw.executive.journal import JOURNAL
from flightsw.executive.store import STATE, Store
from flightsw.executive.values import attachments_in
from flightsw.learning.model import Model, Outline, decode_outline
from flightsw.link.custody import OUTBOX
from flightsw.link.message import PackedMessage


def stored_models(records: Mapping[str, bytes]) -> Iterator[tuple[str, Outline]]:
    """Each with the key of its record."""
    store = Store(records)
    for key in store:
        if key.startswith((INBOX, OUTBOX)):
            yield from ((key, decode_outline(each)) for each in PackedMessage.decode(store[key]).attachments)
        elif key.startswith((JOURNAL, STATE)):
            found = attachments_in(store[key])
            yield from ((key, decode_outline(data)) for kind, data in found if issubclass(kind, Model))


def stored_updates(records: Mapping[str, bytes], key: str | None = None) -> list[int]:
    """In one record, or in all."""
    return [update for at, model in stored_models(records) if key in (None, at) for update in model.updates]
