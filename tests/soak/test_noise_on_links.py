"""With noise, the links carry nothing of the rows but the noised updates: in every mode, for each learner."""

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from flightsw_ground.authoring.catalogue import list_plugins
from noise_support import mirrored, traffic, unlearnable
from support import write_plugin

MODES = [row["name"] for row in list_plugins() if row["kind"] == "mode" and row["built_in"]]
MISSION = {
    "security.keys": "preshared",
    "privacy.clip_norm": 0.05,
    "privacy.noise_multiplier": 2.0,
    "duration_s": 43_200,
    "training.rounds": 2,
}
ROUGH = {
    "links.frame_loss": 0.1,
    "compute.flops": 1e5,
    "faults": [{"kind": "reset", "rate_per_h": 20}, {"kind": "poison", "at_s": 0, "scale": 1e12}],
}
NORMALISED = """
    from torch import nn

    def build(input_shape, class_count):
        return nn.Sequential(nn.Linear(input_shape[0], 8), nn.BatchNorm1d(8), nn.Linear(8, class_count))
"""


def assert_same_traffic(folder, overrides):
    settings = MISSION | overrides
    assert traffic(folder, settings, []) == traffic(folder, settings, [mirrored, unlearnable] * 6)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_with_losses_and_faults(tmp_path, mode):
    assert_same_traffic(tmp_path, ROUGH | {"training.mode": mode, "model.learner": "mlp"})


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"training.shots": 64, "training.optimizer": "spsa"},
        {"payload.keep_fraction": 0.1, "payload.error_feedback": True, "training.keep_moments": True},
        {"compute.flops": 1e4, "training.steps": 50},
    ],
    ids=["exact", "shots", "residuals", "cut short"],
)
def test_the_circuit(tmp_path, overrides):
    assert_same_traffic(tmp_path, overrides)


def test_under_the_secure_sum(tmp_path, monkeypatch):
    # Its keys come from OpenSSL, and must be the same in both flights too.
    monkeypatch.setattr(X25519PrivateKey, "generate", lambda: X25519PrivateKey.from_private_bytes(bytes(32)))
    assert_same_traffic(tmp_path, {"privacy.secure_sum": True})


def test_a_network_with_running_statistics(tmp_path):
    pytest.importorskip("torch")
    network = f"{write_plugin(tmp_path, NORMALISED, 'net.py')}:build"
    assert_same_traffic(tmp_path, {"model.learner": "torch", "model.network": network})
