import io
import re
import shutil
import unicodedata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

import numpy as np
import pytest
from pypdf import PdfReader

import flightsw_ground
from browser import chromium, visit  # noqa: F401
from data_support import blobs, save
from flightsw_ground.results.account import OUTCOMES, Account
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from support import SMALL, fly, write_plugin

MARKUP = "</script><b>&amp;"
NAMES = [f"run #{number:02} of a study, with a long name" for number in range(12)]
PLUGIN = f"""
import flightsw

@flightsw.hookimpl
def onboard_round_started(satellite, round_number):
    satellite.count("beacons_heard", 2)
    satellite.event("beacon", words={MARKUP!r})
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    table = save(folder / "t.csv", blobs() | {"label": [MARKUP, "=1+1"] * 100})
    stations = [{"name": MARKUP, "lat_deg": 35.7, "lon_deg": 139.7, "min_elevation_deg": 0}]
    faults = [{"kind": "loss", "at_s": 900, "satellite": "SAT-1-11"}]
    overrides = {"data.source": str(table), "stations": stations, "faults": faults}
    return fly(folder, overrides, plugins=[write_plugin(folder, PLUGIN)])


@pytest.fixture(scope="module")
def page(run, visit):  # noqa: F811
    return visit(run.folder / "report.html")


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """Its laps end within seconds of each other, and it has more rows than fit a table's box."""
    settings = {"training.mode": "orbital", "model.learner": "logistic", "security.cipher": "none"}
    return fly(
        tmp_path_factory.mktemp("ring"),
        settings | {"constellation.walker": "53:24/1/0", "training.rounds": 5, "budgets.power_w": 1000},
    )


@pytest.fixture(scope="module")
def phone(ring, visit):  # noqa: F811
    size = {"width": 390, "height": 800}
    return visit(
        ring.folder / "report.html", viewport=size, is_mobile=True, has_touch=True, color_scheme="dark"
    )


@pytest.fixture(scope="module")
def compared(run, ring, visit, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("compared")
    runs = [
        shutil.copytree(each.folder, folder / name)
        for name, each in zip(NAMES, [run] + [ring] * 11, strict=True)
    ]
    return visit(flightsw_ground.make_report(*runs, out=folder / "pages" / "all.html"))


def chart(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title, exact=True))


def traces(page, title):
    return chart(page, title).locator(".plot").evaluate("plot => plot.data")


def seek(page, time_s):
    page.locator("[type=range]").evaluate(
        "(slider, time) => { slider.value = time; slider.oninput() }", time_s
    )


def dots(page, *layers):
    paths = "".join(page.locator(f".world path.{layer}").get_attribute("d") for layer in layers)
    return np.array(re.findall(r"M(\S+) (\S+?)h0", paths), float).reshape(-1, 2)


def saved(page, title):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save as SVG: {title}", exact=True).click()
    return download.value.path().read_text("utf-8")


def visible_texts(page, drawing):
    """The texts of an SVG that lie whole within it and within any clip, without their spaces."""
    viewer = page.context.browser.new_page()
    viewer.set_content(drawing)
    texts = viewer.evaluate("""() => [...document.querySelectorAll("text")].filter((text) => {
        const [box, all] = [text, document.querySelector("svg")].map((each) => each.getBoundingClientRect());
        const legend = text.closest(".legend")?.querySelector(".bg").getBoundingClientRect() ?? all;
        return [all, legend].every((outer) => box.left > outer.left - 1 && box.right < outer.right + 1
            && box.top > outer.top - 1 && box.bottom < outer.bottom + 1);
    }).map((text) => text.textContent)""")
    viewer.close()
    return set(map(squeezed, texts))


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def printed(page):
    return squeezed("".join(each.extract_text() for each in PdfReader(io.BytesIO(page.pdf())).pages))


def place_of(figure, x, y):
    """Where a point of a chart's data is on the screen."""
    figure.locator(".plot").scroll_into_view_if_needed()
    box = figure.locator(".nsewdrag").bounding_box()
    (left, right), (bottom, top) = figure.locator(".plot").evaluate(
        "p => [p.layout.xaxis.range, p.layout.yaxis.range]"
    )
    return box["x"] + box["width"] * (x - left) / (right - left), box["y"] + box["height"] * (y - top) / (
        bottom - top
    )


def x_range(figure):
    return figure.locator(".plot").evaluate("plot => plot.layout.xaxis.range")


def find(page, name):
    page.get_by_label("Find a satellite").fill(name)
    page.keyboard.press("Enter")


def test_the_first_screen_answers_four_questions(page, run):
    cards = page.locator(".card").all()
    assert [card.bounding_box()["y"] < 300 for card in cards] == [True] * 4
    assert f"{run.summary['test_accuracy']:.3f}" in cards[0].inner_text()
    assert f"Logistic regression: {run.summary['classical_accuracy']:.3f}" in cards[0].inner_text()
    assert "1 satellite lost" in cards[3].text_content()
    assert "good" not in cards[3].get_attribute("class")


def test_charts_hold_the_run_s_figures(page, run):
    for title, key, unit in (
        ("round", "round", 1),
        ("mission time", "end_s", 60),
        ("bytes", "bytes_on_air", 1e6),
    ):
        test = traces(page, f"Accuracy by {title}")[1]
        assert test["y"] == [row["server_test_accuracy"] for row in run.curve]
        assert test["x"] == pytest.approx([row[key] / unit for row in run.curve])
    assert traces(page, "Confusion matrix")[0]["text"] == run.summary["confusion"]
    assert len(traces(page, "QBER of each exchange")[0]["y"]) == run.summary["qkd_exchanges"]
    taking_part = {(event["node"], event["round_number"]) for event in run.events("update_trained")}
    cells = np.array(traces(page, "Participation")[0]["text"])
    assert cells.tolist() == [[OUTCOMES[code].name for code in row] for row in Account(run).outcomes]
    assert np.count_nonzero(cells == "contributed") == len(taking_part)


def test_names_stay_text(page):
    assert page.locator("b").count() == 0
    assert set(chart(page, "Confusion matrix").locator(".xtick").all_text_contents()) == {MARKUP, "=1+1"}
    assert chart(page, "Passes over stations").locator(".legendtext").all_text_contents() == [MARKUP]
    assert MARKUP in page.locator(".world svg text").all_text_contents()


def test_a_plugin_s_metrics_and_events_are_shown(page, run):
    assert str(run.summary["beacons_heard"]) in page.locator("tr", has_text="beacons_heard").inner_text()
    assert page.get_by_text(f"words = {MARKUP}").count() > 0


def test_the_map_puts_satellites_where_the_orbits_do(page):
    seek(page, 777)
    shown = dots(page, "satellite", "primary", "secondary")
    lat, lon = prepare_flight(load("default", SMALL, plugins=())).sky.ground_tracks([777])
    gaps = np.abs(shown[:, None] - np.hstack([lon, -lat])).max(axis=2)
    assert len(shown) == 12
    assert gaps.min(axis=0).max() < 0.1


def test_the_map_shows_roles_hops_and_losses_at_their_times(page, run):
    roles = run.events("roles_assigned")[1]
    now_s = roles["time_s"] + 30
    seek(page, now_s)
    assert len(dots(page, "primary")) == len(roles["clusters"]) > 0
    hops = [hop for hop in run.events("model_hop") if now_s - 60 <= hop["time_s"] <= now_s]
    assert len(dots(page, "modelDot", "updateDot")) == len(hops) > 0
    assert len(dots(page, "down")) == 0
    seek(page, 1000)
    assert (len(dots(page, "down")), len(dots(page, "modelDot", "updateDot"))) == (1, 0)


def test_the_map_steps_and_plays(page):
    seek(page, 0)
    page.get_by_label("The next round").click()
    assert "after round 1," in page.locator(".clock").text_content()
    page.get_by_label("Speed").select_option("600")
    page.get_by_role("button", name="Play").click()
    page.locator(".clock", has_text="after round 3,").wait_for()
    assert page.problems == []


def test_figures_export_as_svg(page):
    for figure in (chart(page, "Confusion matrix"), page.locator(".world")):
        with page.expect_download() as download:
            figure.get_by_role("button", name="SVG").click()
        assert download.value.suggested_filename.endswith(".svg")
        drawing = ElementTree.parse(download.value.path()).getroot()
        assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
        assert MARKUP in "".join(drawing.itertext())


def test_a_saved_map_has_its_legend_and_every_station_at_any_width(phone, ring):
    wanted = [each["name"] for each in ring.scenario["stations"]] + [
        "crosslink",
        "update coming back",
        "station",
    ]
    assert set(map(squeezed, wanted)) <= visible_texts(phone, saved(phone, "the map"))


def test_a_satellite_is_found_pinned_and_followed(page, run):
    find(page, "sat-1-01")
    assert page.locator(".status").inner_text() == "SAT-1-01 is pinned."
    find(page, "nobody")
    assert page.locator(".status").inner_text() == "No satellite has that name."
    find(page, "11")
    panel = page.locator("div.satellite")
    panel.locator("figure:nth-of-type(2) .main-svg").first.wait_for()
    assert re.search(
        "Rounds 1 to 2: not chosen.*At T.0:15:00, satellite lost.*Round 3: faulted",
        panel.inner_text(),
        re.DOTALL,
    )
    assert re.search(r"Peak store\s+[\d.e-]+ of 16 MiB", panel.inner_text())
    own = [
        np.frombuffer(charge, "<f4")[run.document("nodes").index("SAT-1-11") - 1]
        for _, charge, _ in run.log("spacecraft")
    ]
    assert traces(page, "Charge of SAT-1-11")[0]["y"] == pytest.approx(own)
    lon = prepare_flight(load("default", SMALL)).sky.ground_tracks([100, 700])[1][
        run.document("nodes").index("SAT-1-11") - 1
    ]
    for time_s, expected in zip((100, 700), lon, strict=True):
        seek(page, time_s)
        left, _, width, _ = map(float, page.locator("svg:has(> #world)").get_attribute("viewBox").split())
        assert left + width / 2 == pytest.approx(expected, abs=0.1)
        assert page.locator(".marks text", has_text="SAT-1-11").is_visible()
    page.get_by_role("button", name="Unpin").click()
    assert page.locator(".marks circle").count() == 0


@pytest.mark.parametrize(
    ("typed", "shown"), [("0:12:05", "0:12:05"), ("0.25 h", "0:15:00"), ("90", "0:01:30")]
)
def test_a_time_is_typed(page, typed, shown):
    for text in (typed, "soon", "900 h"):
        page.get_by_label("Go to a time").fill(text)
        page.keyboard.press("Enter")
        assert page.locator(".clock").text_content().startswith(f"T+{shown}")
    assert "Give a time up to" in page.get_by_label("Go to a time").evaluate("box => box.validationMessage")


def test_lines_coming_back_do_not_hide_those_going_out(page, run):
    seek(page, run.rounds[0]["end_s"] + 1)
    out, back = (
        np.array(re.findall(r"[ML](\S+) ([^ML]+)", page.locator(f"path.{layer}").get_attribute("d")), float)
        for layer in ("model", "update")
    )
    gaps = np.linalg.norm(out[:, None] - back, axis=2).min(axis=1)
    assert 0.5 < np.median(gaps) < 2


def test_the_next_round_neither_skips_nor_repeats(phone, ring):
    assert ring.rounds[1]["end_s"] - ring.rounds[0]["end_s"] < 20
    seek(phone, 0)
    seen = []
    for button in ["The next round"] * 5 + ["The round before"] * 4:
        phone.get_by_label(button).dispatch_event("click")
        seen += re.findall(r"after round (\d)", phone.locator(".clock").text_content())
    assert "".join(seen) == "123454321"


def test_the_verdict_names_its_satellites_and_marks_the_tightest_budget(phone, ring, page, run):
    verdict = ring.summary["verdict"]
    tightest = min((line for line in verdict if line["margin"] is not None), key=lambda line: line["margin"])
    table = phone.locator(".panel", has_text="Each budget, on its worst satellite")
    assert table.locator("td", has_text="(tightest)").inner_text().startswith(tightest["resource"])
    assert table.locator(".pin").all_inner_texts() == [
        line["satellite"] for line in verdict if line["satellite"]
    ]
    assert page.locator("tr.bad td").first.inner_text() == f"{run.summary['verdict'][0]['resource']} (binds)"
    table.locator(".pin").first.tap()
    assert phone.locator(".status").inner_text() == f"{table.locator('.pin').first.inner_text()} is pinned."


def test_a_click_explains_a_cell_or_a_round(page, run):
    account, grid = Account(run), chart(page, "Participation")
    page.mouse.click(*place_of(grid, 3, list(account.satellites).index("SAT-1-11")), delay=30)
    assert "SAT-1-11 in round 3\nRound 3: faulted." in grid.locator(".explanation:not(:empty)").inner_text()
    bars = chart(page, "Updates in each round")
    page.mouse.click(*place_of(bars, 3, 1), delay=30)
    text = bars.locator(".explanation:not(:empty)").inner_text()
    assert account.round_sentences()[2] in text and re.search("Faulted: .*SAT-1-11", text)
    bars.get_by_role("button", name="Show on the map").click()
    assert "after round 3," in page.locator(".clock").text_content()


def test_the_keyboard_reads_values_zooms_and_explains(page, run):
    figure = chart(page, "Accuracy by round")
    whole = x_range(figure)
    figure.get_by_role("button", name="Save as SVG").focus()
    for key in ("Tab", "ArrowDown", "End", "ArrowLeft", "+", "Enter"):
        page.keyboard.press(key)
    name, number, accuracy = figure.locator(".reading").inner_text().split("; ")
    assert (name, number) == ("test", "Round: 2")
    assert float(accuracy.split()[1]) == pytest.approx(run.rounds[1]["server_test_accuracy"], abs=1e-4)
    assert figure.locator(".explanation h4").inner_text() == "Round 2"
    assert x_range(figure) == pytest.approx(2 + np.array([-1, 1]) * np.ptp(whole) / 4)
    figure.get_by_role("button", name="Reset the zoom").press("Enter")
    assert x_range(figure) == pytest.approx(whole)
    grid = chart(page, "Participation")
    for key in ("Home", *["ArrowUp"] * 12, "ArrowDown"):
        grid.locator(".plot").press(key)
    assert grid.locator(".reading").inner_text() == f"{run.document('nodes')[2]}, round 1: contributed"
    names = page.locator(".save").evaluate_all("buttons => buttons.map((button) => button.ariaLabel)")
    assert len(set(names)) == len(names) > 15
    assert page.problems == []


def test_a_phone_s_page_fits_and_its_map_can_be_read_and_tapped(phone):
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    heights = phone.locator(".world svg text").evaluate_all(
        "all => all.map((t) => t.getBoundingClientRect().height)"
    )
    assert min(heights) >= 11
    find(phone, "")
    phone.locator(".world > svg").scroll_into_view_if_needed()
    view, (x, y) = phone.locator(".world > svg").bounding_box(), dots(phone, "satellite")[3]
    top = float(phone.locator(".marks").get_attribute("y"))
    phone.touchscreen.tap(
        view["x"] + (x + 180) * view["width"] / 360, view["y"] + top + (y + 90) * view["width"] / 360
    )
    assert phone.locator(".status", has_text="is pinned").inner_text().startswith("SAT-")


def test_on_a_phone_a_tap_reads_a_chart_and_a_swipe_scrolls(phone):
    figure = chart(phone, "Updates in each round")
    whole, (x, y) = x_range(figure), place_of(figure, 2, 5)
    phone.touchscreen.tap(x, y)
    assert "Round: 2; Updates aggregated: 24" in figure.locator(".reading:not(:empty)").inner_text()
    before, touch = phone.evaluate("scrollY"), phone.context.new_cdp_session(phone)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        points = [] if kind == "touchEnd" else [{"x": x + 4 * step, "y": y - 15 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    phone.wait_for_function("before => scrollY > before", arg=before)
    assert x_range(figure) == whole


def test_the_theme_follows_the_system_and_its_button(phone):
    def brightness():
        colours = phone.evaluate("""() => [
            getComputedStyle(document.querySelector(".panel.chart")).backgroundColor,
            getComputedStyle(document.querySelector(".xtick text")).fill]""")
        return [np.mean([*map(int, re.findall(r"\d+", colour))]) > 128 for colour in colours]

    assert brightness() == [False, True]
    phone.get_by_role("button", name="Dark theme").dispatch_event("click")
    assert brightness() == [True, False]


def test_print_keeps_every_row_and_opens_what_is_folded(phone, ring):
    text = printed(phone)
    assert [key for key in ring.settings if squeezed(key) not in text] == []
    assert text.count("samples:") == text.count("energy_j:") == 24
    assert phone.locator("details[open]").count() == 0


def test_print_keeps_every_run_and_setting_of_a_comparison(compared):
    text = printed(compared)
    keys = (
        compared.locator(".panel", has_text="Settings that differ")
        .locator("td:first-child")
        .all_inner_texts()
    )
    assert [key for key in keys if squeezed(key) not in text] == []
    assert [text.count(squeezed(f"{name}: orbital")) for name in NAMES] == [0] + [1] * 11


def test_a_saved_figure_keeps_every_legend_entry_and_label(compared):
    names = set(map(squeezed, NAMES))
    assert names | {"Round", "Accuracy"} <= visible_texts(compared, saved(compared, "Accuracy by round"))
    assert names | {"Bytesonair"} <= visible_texts(compared, saved(compared, "Bytes on air"))


def test_a_comparison_shows_just_the_settings_that_differ_whole_and_in_words(compared, run, ring):
    table = compared.locator(".panel", has_text="Settings that differ")
    assert table.locator(".scroll").evaluate("box => box.scrollHeight == box.clientHeight")
    keys = table.locator("td:first-child").all_inner_texts()
    differing = {
        key for key in run.settings | ring.settings if run.settings.get(key) != ring.settings.get(key)
    }
    assert {key.partition(":")[0] for key in keys} == differing > {"security.cipher", "stations", "faults"}
    assert not re.search(r'[][{}"]', table.inner_text())
    assert [
        squeezed(trace["name"].replace("<br>", "")) for trace in traces(compared, "Accuracy by round")
    ] == [*map(squeezed, NAMES)]
    assert compared.get_by_text("NOT ENCRYPTED").count() == 11


def test_a_comparison_marks_the_best_run_and_links_to_each(compared, run, ring):
    assert run.summary["test_accuracy"] > ring.summary["test_accuracy"]
    assert compared.locator("tr", has_text="best accuracy").locator("a").all_inner_texts() == NAMES[:1]
    addresses = compared.locator("td a").evaluate_all("links => links.map((link) => link.href)")
    reports = [Path(url2pathname(urlsplit(each).path)) for each in addresses]
    assert [path.parent.name for path in reports if path.is_file()] == NAMES


@pytest.mark.slow
def test_an_error_in_the_map_leaves_the_rest_working(ring, visit, tmp_path):  # noqa: F811
    whole = (ring.folder / "report.html").read_text("utf-8")
    (tmp_path / "broken.html").write_text(whole.replace("const TRAIL_S =", "const const =", 1), "utf-8")
    page = visit(tmp_path / "broken.html", broken=True)
    assert page.locator(".text.bad", has_text="could not be drawn").count() == 1
    assert page.locator(".plot.js-plotly-plot").count() == page.locator(".plot").count() > 10
    find(page, "SAT-1-07")
    assert page.locator(".story h4").inner_text() == "SAT-1-07"
