"""The seat's side: `flightsw onboard`.

It runs a fork server of its own, so the satellite has the same budgets and watchdog as any other, enforced on
this computer. Plugins are the ones that this user has, and code in the model runs only if it is trusted.
"""

import socket
import ssl
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import monotonic, sleep
from urllib.parse import urlsplit

import msgspec

from flightsw import InputError
from flightsw.executive.values import decode_as, encode_value
from flightsw.host.wire import Boot, Closed, Request, Wire
from flightsw.learning import ModelDesign
from flightsw.mission import Manifest
from flightsw.plugin_source import PluginSource
from flightsw_ground.engine.hosts import Host, Launcher
from flightsw_ground.engine.launcher import ForkServer
from flightsw_ground.operations.listening import announce
from flightsw_ground.operations.remote import protocol, tls
from flightsw_ground.operations.remote.inventory import key_of, take_inventory
from flightsw_ground.scenario.plugins import find_plugins

_RETRY_S = 0.2


class _Ended(Exception):
    """The mission has ended, perhaps while the satellite was waiting for a device."""


class _MissionWire(Wire[protocol.ToSeat]):
    def receive(self) -> protocol.ToSeat:
        if isinstance(message := super().receive(), protocol.MissionEnded):
            raise _Ended
        return message


def onboard(
    address: str,
    *,
    token: str | None = None,
    satellite: str | None = None,
    plugins: "Iterable[str | PathLike[str]]" = (),
    wait_s: float = 60.0,
    trust_code: bool = False,
) -> str:
    """Fly one satellite of the mission at `HOST:PORT` until it ends, and return that satellite's name.

    The token is by default FLIGHTSW_TOKEN's. A mission that is not listening yet is tried for `wait_s`.
    `trust_code` lets the mission's own code run here: its uploads, and a PyTorch network in its model.
    """
    endpoint, sources = parse_address(address), find_plugins(plugins).sources
    context = tls.context(tls.given_token() if token is None else token.strip(), "seat")
    hello = protocol.Hello(take_inventory(sources), satellite)
    with _connect(endpoint, context, wait_s) as connection:
        wire = _MissionWire(connection, protocol.ToSeat)
        try:
            connection.settimeout(None)
            wire.send(hello)
            welcome = protocol.expect(wire, protocol.Welcome, "The mission refused this seat. ")
            own = {key_of(source): source for source in sources}
            named = tuple(_renamed(own[key], name) for key, name in welcome.plugins)
            design = replace(decode_as(welcome.manifest.design, ModelDesign), trusted=trust_code)
            manifest = msgspec.structs.replace(welcome.manifest, sources=named, design=encode_value(design))
            try:
                if not trust_code:
                    manifest = _without_uploads(manifest, welcome.satellite)
                server = ForkServer(manifest, {welcome.satellite: welcome.provision_bytes})
            except InputError as error:
                wire.send(protocol.JoinRefused(str(error)))
                raise
            with closing(server), suppress(_Ended):
                wire.send(protocol.Joined(server.idle_bytes))
                announce(f"Flying {welcome.satellite}.")
                _serve(wire, server)
        except (Closed, ssl.SSLError, ConnectionError, TimeoutError) as error:
            raise OSError(f"The connection to the mission at {address} was lost.") from error
    return welcome.satellite


def parse_address(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address.strip()}")
        if parts.hostname and parts.port and parts.hostname.encode("idna"):
            return parts.hostname, parts.port
    raise InputError(f"--connect {address}: write HOST:PORT, as the mission printed it.")


def _without_uploads(manifest: Manifest, satellite: str) -> Manifest:
    """With no key, the boot loader runs no image: neither one that is uploaded, nor one in the store."""
    if satellite in manifest.awaiting_uploads:
        raise InputError(
            f"The mission uploads Python code to {satellite}, which would run on the seat's computer. "
            "If you trust it, add --trust-code there."
        )
    return msgspec.structs.replace(manifest, upload_key=b"")


def _renamed(source: PluginSource, name: str) -> PluginSource:
    """A file's name labels its hooks' events and faults, so it must be the same on every computer."""
    return (
        source if source.text is None else PluginSource(str(Path(source.origin).with_name(name)), source.text)
    )


def _connect(endpoint: tuple[str, int], context: ssl.SSLContext, wait_s: float) -> ssl.SSLSocket:
    where, deadline_s = "{}, port {}".format(*endpoint), monotonic() + wait_s
    while True:
        try:
            with socket.create_connection(endpoint, protocol.HANDSHAKE_S) as plain:
                protocol.tune(plain)
                return context.wrap_socket(plain)
        except ssl.SSLCertVerificationError as error:
            raise InputError(f"The mission at {where} has another token. Give the one it printed.") from error
        except OSError as error:
            if not isinstance(error, ConnectionRefusedError) or monotonic() >= deadline_s:
                raise InputError(
                    f"No mission answers at {where}: {error.strerror or error}. It needs runtime.seats, "
                    "and on another computer FLIGHTSW_LISTEN."
                ) from error
        sleep(_RETRY_S)


def _serve(wire: _MissionWire, launcher: Launcher) -> None:
    host: Host
    while True:
        request = wire.receive()
        if isinstance(request, Boot):
            host = launcher.launch(request, wire.call_device)
        elif isinstance(request, protocol.Receive):
            wire.send(host.receive(request.cpu_budget_s))
        elif isinstance(request, protocol.Kill):
            wire.send(protocol.Killed(host.kill()))
        elif isinstance(request, Request):
            host.send(request)
        else:  # Refused after all, since the mission ended while this computer was joining.
            return
