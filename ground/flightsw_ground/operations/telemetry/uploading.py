"""An upload to a live mission, over its command port: what is said, and the operator's end.

A connection that begins with `OPENING` carries one request, behind its length, and is closed after the
answer. No Space Packet begins so, and neither does anything that a web page can make a browser send.
"""

import socket
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from flightsw import InputError
from flightsw_ground.operations.listening import LOOPBACK
from flightsw_ground.scenario.layers import Setting
from flightsw_ground.scenario.upload_settings import PluginUpload
from flightsw_ground.scenario.uploads import UPLOAD_LIMIT_BYTES, load_upload, read_upload, text_of
from flightsw_ground.scenario.validation import build
from flightsw_plugins.telemetry.settings import TelemetrySettings

OPENING = b"\xffflightsw upload\n"
LENGTH_BYTES = 4
REQUEST_LIMIT_BYTES = 2 * UPLOAD_LIMIT_BYTES
_ANSWER_WAIT_S = 120


class UploadRequest(msgspec.Struct):
    settings: dict[str, Any]
    """As in `[[uploads]]`."""
    content: bytes

    def upload(self) -> PluginUpload:
        given = {key: Setting(value, "The upload", Path(), 0) for key, value in self.settings.items()}
        return build(PluginUpload, "", given)


class UploadAnswer(msgspec.Struct):
    version: int = 0
    """0 if it is refused."""
    notes: list[str] = []


def upload(
    plugin: "str | PathLike[str]",
    *,
    satellites: Iterable[str] = (),
    trial_s: float = PluginUpload.trial_s,
    check: bool = True,
    port: int = TelemetrySettings.command_port,
    on_note: Callable[[str], None] | None = None,
) -> int:
    """Have the live mission at a command port sign a plugin file and send it up now. Returns its version.

    The arguments are those of `[[uploads]]`. Raises `InputError` if the mission refuses it.
    """
    content, file = read_upload(plugin), str(Path(plugin).absolute())
    if check:
        # Here first, so that a file which crashes or hangs as it loads does not take the mission with it.
        load_upload(file, text_of(file, content))
    names = [satellites] if isinstance(satellites, str) else list(satellites)
    settings = {"plugin": file, "satellites": names, "trial_s": trial_s, "check": check}
    request = msgspec.msgpack.encode(UploadRequest(settings, content))
    try:
        with socket.create_connection((LOOPBACK, port), _ANSWER_WAIT_S) as connection:
            connection.sendall(OPENING + len(request).to_bytes(LENGTH_BYTES) + request)
            with connection.makefile("rb") as reply:
                answer = msgspec.msgpack.decode(reply.read(REQUEST_LIMIT_BYTES), type=UploadAnswer)
    except (OSError, OverflowError, msgspec.DecodeError) as error:
        raise InputError(
            f"No live mission of yours answered at port {port}. Fly one with telemetry.live_speed, and give "
            "the port that it says commands go to."
        ) from error
    if not answer.version:
        raise InputError(" ".join(answer.notes))
    if on_note:
        for note in answer.notes:
            on_note(note)
    return answer.version
