"""What the executive and its host report of a node."""

from typing import Literal

from flightsw.declarations import Event, Metric


class Reset(Event):
    """A satellite went off the air, to boot again from its store."""

    warning, code = "reset|resets", 1
    cause: str


class SafeMode(Event):
    """A satellite will boot without its training mode."""

    warning, code = "time|times a satellite went into safe mode", 2


class SafeModeLeft(Event):
    """A satellite in safe mode will boot with its training mode again."""


class RecordCorrupt(Event):
    """A stored record failed its checksum at boot, and was discarded."""

    warning, code = "stored record|records found corrupt", 7
    key: str


class Fault(Event):
    """A step failed, and had no effect."""

    warning = "fault|faults"
    cause: str
    plugin: str
    hook: str


class FaultInjected(Event):
    """One of the scenario's faults struck."""

    warning = "fault|faults injected by the scenario"
    kind: str
    target: str | None


class SatelliteLost(Event):
    """A satellite is gone for good."""

    warning = "satellite|satellites lost"


class LoadShed(Event):
    """A satellite stopped its training or its radios for want of charge, or heat throttled its processor."""

    warning = "load|loads shed"
    load: Literal["training", "radios", "processor"]
    cause: Literal["charge", "heat"]


class LoadRestored(Event):
    """A load that was shed may run in full again."""

    load: Literal["training", "radios", "processor"]
    cause: Literal["charge", "heat"]


class SwitchedOff(Event):
    """A satellite's battery was empty."""

    warning = "time|times a battery ran out"


class SwitchedOn(Event):
    """The Sun brought a satellite back, to boot from its store."""


MESSAGES_SENT = Metric("messages_sent", "Messages that handlers sent to other nodes, link messages aside.")
MESSAGE_BYTES = Metric("message_bytes", "The size of routed messages, before relaying, sealing and framing.")
LINK_MESSAGE_BYTES = Metric("link_message_bytes", "The size of link messages, before sealing and framing.")
MESSAGES_UNREAD = Metric("messages_unread", "Messages that arrived, and expired before a handler took them.")
COMPUTE_S = Metric("compute_s", "Mission time that jobs took.")
KEY_REQUESTS = Metric("key_requests", "Times that a key source was started.")
KEY_WAIT_S = Metric("key_wait_s", "Mission time that messages waited for a key source.")
