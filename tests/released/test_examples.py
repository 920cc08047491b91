"""Programs written from release 0.1.0's manual run unchanged. The slow ones are in the soak."""

import pytest

from docs_support import run_page
from flightsw_ground import list_plugins
from flightsw_ground.scenario.defaults import picker
from released_examples import PACKAGES, PAGES, QUICK_PAGES, write_package
from support import fly


def test_none_is_missing():
    assert (len(PAGES), len(PACKAGES)) == (16, 12)


@pytest.mark.slow
@pytest.mark.parametrize("page", QUICK_PAGES)
def test_a_page_s_examples_run(tmp_path, page):
    run_page(PAGES[page], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("package", PACKAGES)
def test_a_plugin_flies(tmp_path, package):
    module = write_package(package, tmp_path)
    [row] = [row for row in list_plugins([module]) if row["origin"] == str(module)]
    settings = {"security.keys": "preshared", "training.rounds": 2}
    if package != "service":
        settings[picker(row["kind"])] = row["name"]
    summary = fly(tmp_path, settings, plugins=[module]).summary
    assert summary["rounds_completed"] == 2 and summary["updates_aggregated"] > 0
    if package == "service":
        assert summary["neighbour_counts"] == 12
