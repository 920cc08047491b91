"""What a message's handler has done, so that a rerun after a reset does not do it again."""

from collections import defaultdict
from typing import Any

from flightsw.executive.store import Store

JOURNAL = "journal/"


class HandlerJournal:
    """It is stored in numbered pages, each written once with what is new."""

    __slots__ = ("_attempts", "_entries", "_pages", "_prefix", "_store", "_unsaved")

    def __init__(self, store: Store, message_key: str, pages: list[int]) -> None:
        self._store, self._prefix, self._pages = store, f"{JOURNAL}{message_key}/", pages
        self._entries: dict[str, Any] = {}
        self._unsaved: dict[str, Any] = {}
        self._attempts: dict[str, int] = {}

    def read(self) -> None:
        """Call it as the handler starts."""
        for page in self._pages:
            self._entries |= self._store.value(f"{self._prefix}{page}")

    def label(self, action: str) -> str:
        """Names this doing of an action by how often the handler has done it."""
        attempt = self._attempts[action] = self._attempts.get(action, 0) + 1
        return f"{action}#{attempt}"

    def __contains__(self, label: str) -> bool:
        return label in self._entries

    def __getitem__(self, label: str) -> Any:
        return self._entries[label]

    def __setitem__(self, label: str, result: Any) -> None:
        self._entries[label] = self._unsaved[label] = result

    def save(self) -> None:
        if self._unsaved:
            self._pages.append(self._pages[-1] + 1 if self._pages else 1)
            self._store.save(f"{self._prefix}{self._pages[-1]}", self._unsaved)
            self._unsaved = {}

    def erase(self) -> None:
        for page in self._pages:
            self._store.discard(f"{self._prefix}{page}")


def stored_pages(store: Store) -> defaultdict[str, list[int]]:
    """The pages of each journal in order, by the key of its message."""
    pages = defaultdict[str, list[int]](list)
    for key in store:
        if key.startswith(JOURNAL):
            message_key, _, page = key.removeprefix(JOURNAL).rpartition("/")
            pages[message_key].append(int(page))
    for each in pages.values():
        each.sort()
    return pages
