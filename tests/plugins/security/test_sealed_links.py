"""Every cipher, in a real link, against frames that were altered and given a correct CRC again."""

import base64
from functools import cache

import msgspec
import pytest
from cryptography import fernet
from hypothesis import given, strategies as st
from msgspec.structs import replace

from flightsw import SECOND_NS, Refused
from flightsw.declarations import FLIGHTSW
from flightsw.executive.core import Core
from flightsw.executive.meter import Meter
from flightsw.link.frames import decode_runs, encode_run
from flightsw.link.link import Link, Outgoing
from flightsw.link.message import Delivery, PackedMessage
from flightsw.link.packets import Apid, decode_packet, encode_packet
from flightsw.link.pools import Span
from flightsw.link.sealing import TAG_BYTES
from flightsw.link.segments import Segments
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight, provision
from flightsw_plugins.security import AesGcm, Fernet, OneTimePad
from support import SMALL

SECRET = b"the parameters of a model, long enough to hold a Poly1305 key"
each_cipher = pytest.mark.parametrize("cipher", ["aes-gcm", "fernet", "otp"])


@cache
def flight(cipher):
    return prepare_flight(load("default", SMALL | {"security.keys": "preshared", "security.cipher": cipher}))


class Wire:
    """Satellite 1 sends to satellite 2. Satellite 3 is 2's other neighbour."""

    def __init__(self, cipher):
        self.mission, self._provisions = flight(cipher).mission, provision(flight(cipher))
        self.cores = {at: Core(self.mission, self._provisions[at], {}, None, Meter()) for at in (1, 2, 3)}
        self.sender, self.receiver = self.link(1, 2), self.link(2, 1)

    def link(self, own, peer):
        return Link(self.cores[own], self.mission.plan.names[peer])

    def send(self, delivery=Delivery.SEALED):
        self.sender.waiting.append(Outgoing(PackedMessage(1, 2, 1, delivery, 0, None, SECRET, []), None))
        self.sender.seal_waiting(self.mission.plan.next_contact(self.cores[1].name, self.sender.peer, 0))
        [frame], _ = self.sender.speak(self.mission.plan.open(self.cores[1].name, 0)[self.sender.peer])
        [decoded] = decode_runs(frame, self.mission.frame_bytes)
        apid, data = decode_packet(decoded.packet)
        return apid, Segments.decode(data)

    def refused(self, metric="messages_refused"):
        return sum(core.counts[FLIGHTSW, metric] for core in self.cores.values())


def hear(link, apid, segment, spacecraft=1):
    frame = encode_run(spacecraft, 0, b"", encode_packet(apid, 0, segment.header() + segment.data))
    return [message.body for message in link.hear(frame, lambda _: None)]


@each_cipher
@pytest.mark.parametrize("delivery", Delivery)
def test_every_change_and_truncation_is_refused_and_the_original_still_opens(cipher, delivery):
    wire = Wire(cipher)
    apid, segment = wire.send(delivery)
    data = segment.data
    forgeries = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    forgeries += [data[:length] for length in range(1, len(data))] + [data + b"\0"]
    for forgery in forgeries:
        assert hear(wire.receiver, apid, replace(segment, data=forgery)) == []
    assert wire.refused() == len(forgeries)
    assert hear(wire.receiver, apid, segment) == [SECRET]
    assert (SECRET in data) == (delivery is not Delivery.SEALED)


@each_cipher
def test_a_replay_is_refused_under_its_own_number_or_another_and_after_a_reset(cipher):
    wire = Wire(cipher)
    apid, segment = wire.send()
    assert hear(wire.receiver, apid, segment) == [SECRET]
    assert hear(wire.receiver, apid, segment) == hear(wire.link(2, 1), apid, segment) == []
    assert hear(wire.receiver, apid, replace(segment, number=segment.number + 1)) == []
    assert (wire.refused("repeats_refused"), wire.refused()) == (2, 1)


@each_cipher
def test_a_message_that_arrives_late_is_no_replay(cipher):
    wire = Wire(cipher)
    first = wire.send()
    wire.sender = wire.link(1, 2)
    assert hear(wire.receiver, *wire.send()) == hear(wire.receiver, *first) == [SECRET]


@each_cipher
def test_reflected_misaddressed_and_relabelled_messages_are_refused(cipher):
    wire = Wire(cipher)
    apid, segment = wire.send()
    assert hear(wire.sender, apid, segment, spacecraft=2) == []
    assert hear(wire.link(3, 2), apid, segment, spacecraft=2) == []
    assert hear(wire.link(2, 3), apid, segment, spacecraft=3) == []
    assert hear(wire.receiver, apid, segment, spacecraft=3) == []
    assert hear(wire.receiver, Apid.SERVICE, segment) == []
    assert wire.refused() == 5


def test_a_known_pad_cannot_be_named_as_the_key_of_a_forgery():
    wire = Wire("otp")
    apid, segment = wire.send()
    spans, sealed = msgspec.msgpack.decode(segment.data)
    plaintext = Outgoing(PackedMessage(1, 2, 1, Delivery.SEALED, 0, None, SECRET, []), None).encode_for_hop()
    pad = bytes(a ^ b for a, b in zip(plaintext, sealed, strict=False))
    forged = PackedMessage(1, 2, 1, Delivery.SEALED, 0, None, b"poison", []).encode()
    size, header = 32 + len(forged), b"\0\1\0\2" + apid.to_bytes(2) + segment.number.to_bytes(4)
    named = msgspec.msgpack.encode([Span(-1, 32, size)]) + spans[-TAG_BYTES:]
    sealed = OneTimePad().seal(pad[:size], segment.number, header, forged, 0)
    assert wire.receiver.pool.look_up([Span(-1, 32, size)]) == pad[:size]
    assert hear(wire.receiver, apid, replace(segment, data=msgspec.msgpack.encode((named, sealed)))) == []


@pytest.mark.parametrize("cipher", [AesGcm(), Fernet(), OneTimePad()])
@given(st.binary(max_size=200), st.integers(0, 2**32 - 1))
def test_a_cipher_binds_its_key_nonce_and_header(cipher, plaintext, nonce):
    key = bytes(range(cipher.key_bytes(len(plaintext))))
    sealed = cipher.seal(key, nonce, b"header", plaintext, 0)
    assert cipher.open(key, nonce, b"header", sealed) == plaintext
    for wrong in (key[::-1], nonce, b"header"), (key, nonce + 1, b"header"), (key, nonce, b"Header"):
        with pytest.raises(Refused):
            cipher.open(*wrong, sealed)
    with pytest.raises(Refused):
        cipher.open(key, nonce, b"header", sealed[:-1])


def test_a_fernet_token_is_standard_has_mission_time_and_has_one_spelling():
    key = bytes(32)
    token = Fernet().seal(key, 1, b"", SECRET, 77 * SECOND_NS)
    assert fernet.Fernet(base64.urlsafe_b64encode(key)).extract_timestamp(token) == 77
    with pytest.raises(Refused):
        Fernet().open(key, 1, b"", token + b"\n")
