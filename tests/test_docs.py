"""Each page's examples run in an empty folder, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs_support import BLOCK, INTERPRETERS, run_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *sorted((ROOT / "studies").glob("*.md"))]
RUNNABLE = [
    page
    for page in PAGES
    if any(kind in INTERPRETERS for kind, _, _ in BLOCK.findall(page.read_text("utf-8")))
]


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(tmp_path, page):
    run_page(page.read_text("utf-8"), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
