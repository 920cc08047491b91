import pytest

from flightsw.hookspecs import ALL_KINDS
from flightsw_ground import InputError, MissionFailed
from flightsw_ground.authoring.catalogue import list_plugins
from flightsw_ground.authoring.conformance import check_plugin, checks_for
from flightsw_ground.authoring.learning_checks import gives_the_form_it_declares
from flightsw_ground.authoring.scaffold import new_plugin
from flightsw_ground.scenario.defaults import picker
from support import flightsw, fly, write_plugin

# IBM's backend cannot fly without an account; it has its own tests, against a stand-in.
BUILT_IN = [(row["kind"], row["name"]) for row in list_plugins() if row["built_in"] and row["name"] != "ibm"]
TABLE = "satellite,x,label\n" + "".join(f"SAT-1-{row % 9 + 1:02},{row},{row // 100}\n" for row in range(200))
QASM = """OPENQASM 3.0; include "stdgates.inc";
input float x0; input float x1; input float w0; input float w1;
qubit[2] q; ry(x0) q[0]; ry(x1) q[1]; cx q[0], q[1]; ry(w0) q[0]; ry(w1) q[1];
"""
SAME_AGAIN = """
    from flightsw import hookimpl
    from flightsw_plugins.codecs.delta import Delta

    @hookimpl
    def codecs():
        return [Delta]
"""
NETWORK = """
    from torch import nn

    def build(input_shape, class_count):
        return nn.Sequential(nn.Linear(input_shape[0], 8), nn.Tanh(), nn.Linear(8, class_count))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_the_built_ins_conform(conformance, tmp_path, kind, name):
    if name == "torch":
        pytest.importorskip("torch")
    needs = {
        "torch": {"model.network": f"{write_plugin(tmp_path, NETWORK, 'net.py')}:build"},
        "file": {"model.file": write_plugin(tmp_path, QASM, "own.qasm")},
        "column": {"data.source": write_plugin(tmp_path, TABLE, "own.csv"), "data.column": "satellite"},
        "qiskit-ml": {"training.optimizer": "cobyla"},
        "poison": {"faults": [{"kind": "poison", "at_s": 0, "satellite": "SAT-1-01", "scale": 0.5}]},
        "teleportation": {"security.teleport_parameters": 2},
        "uploads": {"uploads": [{"at_s": 300, "plugin": str(write_plugin(tmp_path, SAME_AGAIN, "same.py"))}]},
    }
    conformance(kind, name, needs.get(name))


def scaffolded(folder, kind):
    [module] = new_plugin(kind, "my-idea", folder / "package").glob("flightsw_*.py")
    return module


@pytest.mark.slow
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_new_plugin_of_every_kind_conforms(conformance, tmp_path, kind):
    conformance(kind, "my-idea", plugins=[scaffolded(tmp_path, kind)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sound", "broken", "check"),
    [
        ("cipher", ", header)", ", b'')", "round trips and refuses tampering"),
        ("codec", 'raise Refused("wrong length")', "pass", "round trips and refuses garbage"),
        (
            "keys",
            "private.exchange(X25519PublicKey.from_public_bytes(public))",
            "b'seed'",
            "makes secret keys",
        ),
        ("optimizer", "return steps *", "return", "descends within its declared cost"),
        ("optimizer", "point -= ", "point -= np.random.rand() * ", "is deterministic"),
        ("aggregator", "np.average(parameters,", "np.average(parameters * 1.01,", "leaves agreement alone"),
        ("router", "tuple(members)", "(primary, *members)", "assigns nobody twice"),
        ("mode", "in replies]", "in replies[:1]]", "survives lossy links and resets"),
        (
            "service",
            "satellite.count(",
            "bytearray(1 << 26) and satellite.count(",
            "flies within the budgets",
        ),
        ("partition", "option(1.0, ", "1.0  # ", "declares its options"),
        (
            "mode",
            "ground.advance(model, merged)",
            "Model(model.parameters, merged.samples, merged.updates, number)",
            "publishes a better model",
        ),
        (
            "router",
            "set(node.plan.open(primary, node.now_ns)) - taken)[: self.members]",
            "set(node.plan.names) - taken)",
            "reaches those it assigns",
        ),
        (
            "keys",
            "shake_256(private.exchange(X25519PublicKey.from_public_bytes(public))).digest(64)",
            "private.exchange(X25519PublicKey.from_public_bytes(public))[:8] * 8",
            "makes secret keys",
        ),
        (
            "keys",
            "shake_256(private.exchange(X25519PublicKey.from_public_bytes(public))).digest(64)",
            "b''.join(sorted([public, private.public_key().public_bytes_raw()]))",
            "makes secret keys",
        ),
        ("cipher", "nonce.to_bytes(12", "(0).to_bytes(12", "hides the plaintext"),
        ("codec", "+ self.step * np", "+ 0 * np", "carries what was learnt"),
        ("aggregator", "self.server_rate * (", "0 * (", "follows the majority"),
        (
            "aggregator",
            "np.average(parameters, axis=0, weights=np.sqrt(samples))",
            "parameters[0]",
            "follows the majority",
        ),
        ("optimizer", "point -= ", "point -= 1e-9 * ", "descends within its declared cost"),
        ("backend", "return np.stack(", "return 7.0 + 0 * np.stack(", "measures the circuit"),
        ("backend", "each * (1 + self.over_rotation)", "0 * each", "measures the circuit"),
        ("backend", "return scale * ", "return -scale * ", "trains the circuit"),
        ("partition", "return rng.choice", "return 0 * rng.choice", "shares out the rows"),
        (
            "circuit",
            "ry(inputs[qubit % feature_count] + ",
            "ry(0 * inputs[qubit % feature_count] + ",
            "depends on features and weights",
        ),
        ("service", '@on_timer(Satellite, "period_s")', "", "has handlers"),
        ("learner", "odds / odds.sum(axis=1, keepdims=True)", "odds", "gives probabilities"),
        ("learner", " - by_bias[:, None] * centres", "", "has the gradient of its loss"),
        ("learner", "ravel(), by_bias]", "ravel(), 0.9 * by_bias]", "has the gradient of its loss"),
        ("learner", " / len(labels)", "", "has the gradient of its loss"),
        ("learner", "labels).loss,", "labels).accuracy,", "has the gradient of its loss"),
        ("learner", "np.concatenate(", "-np.concatenate(", "descends within its declared cost"),
        ("step", 'gives = Form("difference")', 'gives = Form("model")', "gives the form it declares"),
        (
            "step",
            "return values *",
            "return satellite.mission.initial_model.parameters + values *",
            "gives the form it declares",
        ),
        (
            "step",
            "return values * self.longest / max(length, self.longest)",
            "return values.astype(int)",
            "gives the form it declares",
        ),
        ("step", "def apply(", "def aply(", "gives the form it declares"),
        ("step", "return values *", "return -values *", "publishes a better model"),
        (
            "codec",
            "values - context.initial)",
            "values - context.initial) * context.initial.any()",
            "carries what was learnt",
        ),
    ],
)
def test_each_check_catches_a_plugin_that_breaks_it(tmp_path, monkeypatch, kind, sound, broken, check):
    module = scaffolded(tmp_path, kind)
    assert sound in module.read_text()
    module.write_text(module.read_text().replace(sound, broken))
    [failing] = [each for each in checks_for(kind) if each.__name__ == check.replace(" ", "_")]
    monkeypatch.setattr("flightsw_ground.authoring.conformance.checks_for", lambda _: [failing])
    assert check_plugin(kind, "my-idea", plugins=[module])[check]


def test_a_step_that_adds_strong_noise_is_not_taken_for_one_that_lies(tmp_path, monkeypatch):
    module = scaffolded(tmp_path, "step")
    noise = 'return satellite.rng("noise", round_number).normal(0, 3, len(values)) + values *'
    module.write_text(module.read_text().replace("return values *", noise))
    monkeypatch.setattr(
        "flightsw_ground.authoring.conformance.checks_for", lambda _: [gives_the_form_it_declares]
    )
    assert check_plugin("step", "my-idea", plugins=[module]) == {"gives the form it declares": None}


def test_a_plugin_that_would_not_fly_is_not_passed():
    with pytest.raises(InputError, match="does not fly"):
        check_plugin("step", "poison")


@pytest.mark.slow
def test_the_command_lists_and_checks_a_file_and_its_status_says_how_it_went(tmp_path):
    assert flightsw("plugins", "new", "optimiser", "sign", cwd=tmp_path).returncode == 0
    module = tmp_path / "sign" / "flightsw_sign_optimizer.py"
    listed = flightsw("plugins", "list", "--plugin", module).stdout
    assert f"optimizer sign  ({module})" in listed
    assert "training.step_size = 0.01" in listed
    passed = flightsw("plugins", "check", "optimizer", "--plugin", module)
    assert (passed.returncode, passed.stdout.count(": ok")) == (0, 5)
    assert "offers no codec" in flightsw("plugins", "check", "codec", "--plugin", module).stderr
    failed = flightsw("plugins", "check", "sign", "--plugin", module, "--set", "training.step_size=30")
    assert (failed.returncode, failed.stdout.count("FAILED")) == (1, 1)


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [("codek", "x", "Did you mean codec"), ("codec", "../x", "cannot name"), ("codec", "float32", "already")],
)
def test_a_bad_kind_or_name_writes_nothing(tmp_path, kind, name, message):
    with pytest.raises(InputError, match=message):
        new_plugin(kind, name, tmp_path / "package")
    assert not list(tmp_path.iterdir())


def test_a_folder_with_files_in_it_is_left_alone(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        new_plugin("codec", "x", tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sound", "broken", "message"),
    [
        (
            "codec",
            '.astype(">i2").tobytes()',
            "",
            "encode in .*my_idea_codec.py gave back something unusable",
        ),
        (
            "aggregator",
            "axis=0, weights=np.sqrt(samples)",
            "",
            "combine in .*my_idea_aggregator.py gave back",
        ),
        (
            "router",
            "return parcel.destination",
            "return node.name",
            "next_hop in .*my_idea_router.py gave back",
        ),
        ("keys", "shared_key(private, offer.public)", "bytes(64)", "refused as forged or damaged"),
        ("keys", "node.pool(offer.sender).add", "slice", "the far end did not have the keys"),
        (
            "keys",
            "node.now_ns + to_ns(self.timeout_s),",
            "await node.sleep(1e9),",
            "never finished keying a link",
        ),
    ],
)
def test_a_plugin_that_breaks_a_mission_quietly_is_still_the_one_blamed(
    tmp_path, kind, sound, broken, message
):
    module = scaffolded(tmp_path, kind)
    assert sound in module.read_text()
    module.write_text(module.read_text().replace(sound, broken))
    with pytest.raises(MissionFailed, match=message):
        fly(
            tmp_path,
            {"security.keys": "preshared", "duration_s": 600} | {picker(kind): "my-idea"},
            plugins=[module],
        )
