"""The garbage collector's settings for a process that is ours alone. A caller's keeps its own."""

import atexit
import gc

_COLLECT_EVERY = 20_000


def collect_less_garbage() -> None:
    """Most of our objects are made by imports and last to the end, so searching them for cycles is waste."""
    gc.set_threshold(_COLLECT_EVERY)
    atexit.register(gc.freeze)
