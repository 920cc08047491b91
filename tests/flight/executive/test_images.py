import random
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from flightsw import Image, Images, Refused, Versions
from flightsw.executive import images
from flightsw.executive.core import SAFE_MODE
from flightsw.executive.images import TRIAL_FAILED, image_to_boot, sign, stored_versions, verified
from flightsw.executive.store import Store

KEY = Ed25519PrivateKey.generate()
PUBLIC_KEY = KEY.public_key().public_bytes_raw()
MISSION = bytes(32)


def signed(version, mission=MISSION, key=KEY):
    return sign(Image(version, f"text {version}", (), 0, {}), mission, key)


def new_core(records=()):
    software = SimpleNamespace(mission_id=MISSION, upload_key=PUBLIC_KEY)
    events = []
    return SimpleNamespace(
        name="A", software=software, store=Store(dict(records)), emit=events.append, events=events
    )


def test_nothing_is_decompressed_unless_every_bit_is_as_the_ground_signed_it(monkeypatch):
    good = signed(1)
    assert verified(good, MISSION, PUBLIC_KEY).text == "text 1"
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(len(good))]
    others = [signed(1, mission=b"\1" * 32), signed(1, key=Ed25519PrivateKey.generate()), good + b"\0"]
    monkeypatch.delattr(images.zlib, "decompress")
    for bad in [*flipped, *(good[:at] for at in range(len(good))), *others]:
        with pytest.raises(Refused, match="bad signature"):
            verified(bad, MISSION, PUBLIC_KEY)


def test_an_image_in_the_store_is_checked_again_at_each_boot():
    core = new_core()
    Images(core).install(signed(1))
    Images(core).confirm(1)
    Images(core).install(signed(2))
    core.store["image/2"] = signed(2, key=Ed25519PrivateKey.generate())
    assert image_to_boot(core).version == 1
    core.software.upload_key = b""
    assert image_to_boot(core) is None and Images(core).versions == Versions(0, 0, 2)
    assert [event.cause for event in core.events[-2:]] == ["bad signature", "takes no uploads"]


@pytest.mark.parametrize("seed", range(10))
def test_any_history_keeps_two_images_at_most_and_versions_only_rise(seed):
    rng, records = random.Random(seed), {}
    running = good = newest = 0
    for _ in range(60):
        core = new_core(records)
        image = image_to_boot(core)
        assert (image.version if image else 0) == running
        action, version = (
            rng.choice(["install", "install", "confirm", "fault", "safe"]),
            newest + rng.randint(-2, 2),
        )
        if action == "install" and version > newest:
            running = newest = Images(core).install(signed(version)).version
            assert SAFE_MODE not in core.store
        elif action == "install":
            with pytest.raises(Refused, match="not the newest"):
                Images(core).install(signed(version))
        elif action == "confirm":
            Images(core).confirm(version)
            good = running if version == running else good
        elif action == "fault" and running != good:
            core.store[TRIAL_FAILED], running = b"", good
        elif action == "safe":
            core.store[SAFE_MODE] = b""
        records = {
            key: each for key, each in (records | core.store.take_writes()).items() if each is not None
        }
        assert (stored_versions(records).good, stored_versions(records).newest) == (good, newest)
        assert len([key for key in records if key.removeprefix("image/").isdigit()]) <= 2
