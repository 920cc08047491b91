"""One HTML file that works offline: sections of blocks, with plotly.js and the data inlined.

plotly.js is nearly all of a page's size, so the runs of a sweep share one copy, in the sweep's folder.

Every string in a block is text, never markup. The template escapes what it prints, the data travels as JSON
with no `<` in it, and charts.js escapes what it hands to plotly. The page's own policy forbids any request
to a network.
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from urllib.parse import quote

import msgspec

from flightsw.executive.values import plain
from flightsw_ground.results.report.wording import in_words
from flightsw_ground.results.wording import number

if TYPE_CHECKING:
    from jinja2 import Template

Tone: TypeAlias = Literal["", "good", "warn", "bad"]
_HERE = Path(__file__).parent
SHARED_CHART_SCRIPT = "report-charts.js"
_SCRIPTS = ("page.js", "charts.js", "world.js", "inspector.js")


@dataclass(frozen=True)
class Card:
    """A question, answered in a few words and then a few lines."""

    question: str
    answer: str
    lines: Sequence[str]
    tone: Tone = ""
    more: Sequence[str] = ()
    """Further lines, folded away."""


@dataclass(frozen=True)
class Text:
    """A paragraph or, with a tone, a banner. `code` is shown as it is, folded away."""

    text: str
    tone: Tone = ""
    code: str = ""


@dataclass(frozen=True)
class PageLink:
    """A table's cell that leads to another page."""

    text: str
    address: str

    @classmethod
    def between(cls, page: Path, target: Path, text: str) -> "PageLink":
        return cls(text, quote(os.fsencode(Path(os.path.relpath(target, page.parent)).as_posix())))


@dataclass(frozen=True)
class PinButton:
    """A table's cell that pins the satellite of that name."""

    satellite: str


@dataclass(frozen=True)
class PageTable:
    """Numbers are rounded. `width` is in sixths of the page; `tones` has one for each row."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    width: int = 6
    folded: bool = False
    tones: Sequence[Tone] = ()
    scrolls: bool = True
    """Whether a long one is held to a box on screen."""

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds nothing but numbers."""
        return [
            all(isinstance(cell, int | float | None) for cell in cells)
            for cells in zip(*self.rows, strict=True)
        ]


@dataclass(frozen=True)
class Chart:
    """Plotly traces and layout, as plain dicts: see charts.py."""

    title: str
    traces: Sequence[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    width: int = 2
    height_px: int = 270
    caption: str = ""
    states: Sequence[str] = ()
    """The names of a heat map's values, if they are codes."""


@dataclass(frozen=True)
class World:
    """The map. world.py makes `scene`, and world.js draws it."""

    scene: dict[str, Any]
    caption: str


@dataclass(frozen=True)
class Inspector:
    """The search for a satellite, and its panel. inspector.py makes `packed`, and inspector.js reads it."""

    packed: dict[str, bytes]


Block: TypeAlias = Card | Text | PageTable | Chart | World | Inspector


@dataclass(frozen=True)
class PageSection:
    """A heading and its blocks. One with no blocks is left out, and one with no title has no heading."""

    title: str
    blocks: Iterable[Block]


def write_page(path: Path, title: str, subtitle: str, sections: Iterable[PageSection]) -> None:
    filled = [(section.title, blocks) for section in sections if (blocks := list(section.blocks))]
    shared = f"../../{SHARED_CHART_SCRIPT}"
    is_shared = (path.parent / shared).is_file()
    body = _template().render(
        title=title, subtitle=subtitle, sections=filled, shared_script=shared if is_shared else None
    )
    scripts = [*(_HERE / name for name in _SCRIPTS), *([] if is_shared else [_plotly_script()])]
    with path.open("wb") as file:
        file.write(body.encode(errors="replace"))
        for script in scripts:
            file.writelines([b"<script>", script.read_bytes(), b"</script>\n"])


@cache
def _template() -> "Template":
    """Compiling it takes as long as the rest of a small report."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "cell": _cell, "json": _json}
    return environment.get_template("page.html.jinja")


def share_chart_script(folder: Path) -> None:
    """From now on, pages that are written two folders below this one refer to its copy of plotly.js."""
    shutil.copyfile(_plotly_script(), folder / SHARED_CHART_SCRIPT)


def _plotly_script() -> Path:
    plotly = find_spec("plotly")  # Only its JavaScript is needed, and importing it is slow.
    assert plotly and plotly.origin
    return Path(plotly.origin).with_name("package_data") / "plotly.min.js"


def _cell(value: object) -> str:
    return (
        number(value) if isinstance(value, int | float) and not isinstance(value, bool) else in_words(value)
    )


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=plain).decode().replace("<", "\\u003c")
