"""Every codec's decoder, at a node that holds references for a hand-out and for a reply."""

import numpy as np

from codec_support import ends
from flightsw import Refused
from flightsw_plugins.codecs import Delta, Quantized, codecs

SIZE = 37
MODEL = np.linspace(-2, 2, SIZE)
CODECS = [
    *(kind() for kind in codecs()),
    Quantized(bits=3, block=8, rounding="nearest"),
    Delta(keep_fraction=0.2, error_feedback=True, reply_bits=3),
]


def prepared(codec):
    """A node, and one good message of each kind that it may be sent next."""
    node, peer = ends(codec, SIZE)
    peer.decode(node.encode(node.decode(peer.encode(MODEL)), trained=True))
    reply = peer.encode(peer.decode(node.encode(MODEL)) * 1.01, trained=True)
    return node, [reply, peer.encode(MODEL), peer.encode(MODEL), peer.encode(MODEL, trained=True)]


NODES = [prepared(codec) for codec in CODECS]


def seeds():
    for index, (_, messages) in enumerate(NODES):
        yield from (bytes([index]) + message for message in messages)


def check(data):
    node, _ = NODES[int.from_bytes(data[:1]) % len(NODES)]
    state = dict(node.state)
    try:
        values = node.decode(data[1:], state=state)
    except Refused:
        assert state == node.state
        return
    assert values.shape == (SIZE,)
    assert np.isfinite(values).all()
