"""Reads which models a store holds, so that their updates can be accounted for when its node is gone."""

from collections.abc import Iterator, Mapping

from flightsw.executive.inbox import INBOX, JOURNAL
from flightsw.executive.node import STATE
from flightsw.executive.store import Store, decode_value
from flightsw.link.bundles import Bundle
from flightsw.link.custody import OUTBOX
from flightsw.model import Model, PackedModel

MODEL_PREFIXES = (INBOX, OUTBOX, JOURNAL, STATE)


def stored_models(records: Mapping[str, bytes]) -> Iterator[Model | PackedModel]:
    store = Store({key: record for key, record in records.items() if key.startswith(MODEL_PREFIXES)})
    for key, value in store.items():
        if key.startswith((INBOX, OUTBOX)):
            yield from Bundle.decode(value).models
        else:
            yield from _within(decode_value(value))


def held_updates(records: Mapping[str, bytes]) -> list[int]:
    return [update for model in stored_models(records) for update in model.updates]


def _within(value: object) -> Iterator[Model]:
    if isinstance(value, Model):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _within(item)
