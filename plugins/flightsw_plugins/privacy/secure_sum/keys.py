"""Each node is launched with an X25519 key of its own, and with everyone's public key.

Any two nodes therefore share a secret from end to end, with no message that a relay or the ground could swap.
"""

import msgspec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from flightsw import Mission, Node
from flightsw_plugins.privacy.secure_sum.shamir import Elements, derive

_PRIVATE_KEY, _PUBLIC_KEYS = "secure sum/private key", "secure sum/public keys"
_KEY_BYTES = 32


def launch_files(mission: Mission) -> dict[str, dict[str, bytes]]:
    keys = {name: X25519PrivateKey.generate() for name in mission.plan.names}
    public_keys = b"".join(key.public_key().public_bytes_raw() for key in keys.values())
    return {
        name: {_PRIVATE_KEY: key.private_bytes_raw(), _PUBLIC_KEYS: public_keys} for name, key in keys.items()
    }


def shared_with(node: Node, peer: int, purpose: tuple[object, ...], shape: tuple[int, ...]) -> Elements:
    """What only this node and a peer can work out. Each purpose gives unrelated elements."""
    agreed: dict[int, bytes] = node.memory.setdefault("agreed", {})
    if peer not in agreed:
        if _PRIVATE_KEY not in node.memory:
            node.memory[_PRIVATE_KEY] = X25519PrivateKey.from_private_bytes(node.files[_PRIVATE_KEY])
        public_key = node.files[_PUBLIC_KEYS][_KEY_BYTES * peer : _KEY_BYTES * (peer + 1)]
        agreed[peer] = node.memory[_PRIVATE_KEY].exchange(X25519PublicKey.from_public_bytes(public_key))
    return derive(agreed[peer] + msgspec.msgpack.encode(purpose), shape)
