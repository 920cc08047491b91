"""Services and steps may keep their options in one table."""

import tomllib
from dataclasses import dataclass

import jsonschema
import pytest

from flightsw import InputError, Service, option
from flightsw_ground import init, list_plugins, scenario_schema
from flightsw_ground.authoring.reference.manual import scenario_manual
from flightsw_ground.scenario.loading import load
from flightsw_ground.sweeps.spans import span_of
from offering import offering

BOTH = {"privacy.clip_norm": 0.5, "privacy.audit_s": 60.0}


@dataclass(frozen=True)
class Audit(Service):
    """Looks over what was sent."""

    name = "audit"
    table = "privacy"
    audit_s: float = option(0.0, "How often.", ge=0, le=1e6)


@dataclass(frozen=True)
class Rival(Audit):
    name = "rival"


PLUGINS = [offering(Audit)]


def test_written_scenarios_have_the_options_of_both(tmp_path):
    setup = load(BOTH, plugins=PLUGINS)
    for text in setup.as_toml(), init(tmp_path / "new.toml", BOTH, plugins=PLUGINS).read_text():
        assert BOTH.items() <= load(tomllib.loads(text), plugins=PLUGINS).by_key().items()
        jsonschema.validate(
            tomllib.loads(text)["privacy"], scenario_schema(plugins=PLUGINS)["properties"]["privacy"]
        )
    assert [span_of(setup, key).start for key in BOTH] == [0.5, 60]


def test_the_reference_has_the_table_once_and_the_list_names_it():
    _, section = scenario_manual(plugins=PLUGINS).split("## `[privacy]`")
    assert all(text in section.partition("\n## ")[0] for text in ("`clip_norm`", "`audit_s`", "Looks over"))
    [audit] = [row for row in list_plugins(PLUGINS) if row["name"] == "audit"]
    assert audit["options"] == {"privacy.audit_s": 0}


def test_two_that_take_one_key_are_both_named():
    with pytest.raises(InputError, match="both the service 'audit' and the service 'rival'"):
        load(plugins=[offering(Audit, Rival)])
