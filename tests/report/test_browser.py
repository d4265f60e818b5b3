"""A real report in headless Chromium."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from partialpool.report.index import index_page
from tests.report.conftest import formula_record
from tests.support import magnesium
from tests.support.every_model import ANALYSES

pytestmark = pytest.mark.system

LAYOUT = Path(__file__).with_name("layout.js").read_text("utf-8")
SMALLEST = 10  # px
# The printable width of A4 and the printable height of US Letter, which are the smaller of each.
PAPER_WIDTH, PAPER_HEIGHT = 703, 965


@pytest.fixture
def browser():
    from selenium import webdriver

    options, driver = webdriver.ChromeOptions(), shutil.which("chromedriver")
    assert driver, "This test needs chromium and chromium-driver."
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless=new",
        "--no-sandbox",  # CI runs as root
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


def test_the_table_sorts_and_searches_with_no_error_and_no_request(analyse, publish, browser):
    labels = ["Hôpital Nord", "東京病院", "<img src=x onerror=alert(1)>"]
    labels += [f"ward {number}" for number in range(1, 13)]
    rng = np.random.default_rng(1)
    sizes = np.geomspace(9, 12_000, len(labels)).astype(int)
    table = pd.DataFrame(
        {"ward": labels, "y": rng.binomial(sizes, rng.beta(4, 30, 15)), "n": sizes}
    )
    keys = {"model": "binomial", "group": "ward", "successes": "y", "trials": "n"}
    address = publish(analyse(table, **keys), figures=True).path.as_uri()
    browser.get_log("performance")  # of the browser's own start page
    browser.get(address)

    def column(holder, heading, clicks=0):
        headings = holder.find_elements("css selector", "th")
        place = [cell.get_attribute("textContent") for cell in headings].index(heading)
        for _ in range(clicks):
            headings[place].find_element("css selector", "button").click()
        cells = holder.find_elements("css selector", f"td:nth-child({place + 1})")
        return [cell.text for cell in cells if cell.is_displayed()]

    estimates, decisions = browser.find_elements("css selector", ".searchable")
    assert column(estimates, "n", clicks=1) == [f"{size:,}" for size in sizes]
    assert column(estimates, "ward") == labels
    assert column(estimates, "n", clicks=1) == [f"{size:,}" for size in sizes[::-1]]
    assert column(estimates, "ward", clicks=1)[2:-1] == labels[3:]
    shown = column(decisions, "Difference from overall (percentage points)", clicks=1)
    gaps = [float(text.split()[0].replace("−", "-")) for text in shown]
    assert gaps == sorted(gaps) and gaps[0] < 0 < gaps[-1]

    search = estimates.find_element("css selector", "input")
    search.send_keys("HOPITAL")
    assert column(estimates, "ward") == ["Hôpital Nord"]
    search.clear()
    search.send_keys("ward 1")
    assert column(estimates, "ward") == ["ward 1", "ward 10", "ward 11", "ward 12"]
    assert len(column(decisions, "ward")) == len(labels)

    widths = browser.execute_script("return [...document.images].map((i) => i.naturalWidth)")
    assert len(widths) >= 10 and min(widths) > 0
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    asked = [each["request"]["url"] for each in sent if each["documentURL"] == address]
    assert [url for url in asked if not url.startswith("data:")] == [address]


def show(browser, page, width, media="screen"):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get(page.path.as_uri())


def _hospitals(rng):
    """The widest tables, with long names."""
    table, keys = ANALYSES["logistic"](rng)
    table["g"] = (
        "University Hospitals of St Mary’s " + table["g"] + " District NHS Foundation Trust"
    )
    return table, keys | {"better": "lower", "threshold": 0.3}


def _scorecard(rng):
    table = pd.DataFrame({"variant": ["control", "short form", "video"] * 2, "n": 9000})
    table["metric"] = np.repeat(["checkout completed", "refund"], 3)
    table["y"] = rng.binomial(table["n"], np.repeat([0.1, 0.002], 3))
    keys = {"model": "binomial", "group": "variant", "successes": "y", "trials": "n"}
    return table, keys | {"by": "metric", "baseline": "control", "better": "higher"}


def _experiment(rng):
    table, keys = _scorecard(rng)
    return table.head(3), keys | {"by": []}


def _most_rows(rng):
    """The tallest figures."""
    table = pd.DataFrame({"g": range(80), "y": rng.binomial(90, rng.beta(4, 20, 80)), "n": 90})
    return table, {"model": "binomial", "successes": "y", "trials": "n"}


KINDS = {
    "hospitals": _hospitals,
    "experiment": _experiment,
    "scorecard": _scorecard,
    "meta-analysis": lambda _: (magnesium.TRIALS, magnesium.KEYS),
    "lines": ANALYSES["regression"],
    "three levels": ANALYSES["nested poisson"],
    "most rows": _most_rows,
}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_too_small_or_cut_off(analyse, publish, browser, kind):
    table, keys = KINDS[kind](np.random.default_rng(1))
    record = analyse(table, **{"group": "g", "sampler": {"draws": 1000}} | keys)
    check_layout(browser, publish(record, figures=True, folder=""))


@pytest.mark.parametrize(
    ("name", "focus"), [("Pastes", None), ("BodyWeight", "Diet"), ("wine", "temp")]
)
def test_nothing_of_a_formulas_report_is_too_small_or_cut_off(publish, browser, name, focus):
    check_layout(browser, publish(formula_record(name, focus=focus), figures=True, folder=""))


def check_layout(browser, page):
    assert page.summary["passed"] and page.figures
    for markup in (page.html, index_page({"first": page.summary, "second": page.summary})):
        page.path.write_text(markup, "utf-8")
        for width, media in ((375, "screen"), (1280, "screen"), (PAPER_WIDTH, "print")):
            show(browser, page, width, media)
            tallest = PAPER_HEIGHT if media == "print" else 10**6
            assert browser.execute_script(LAYOUT, width == 375, SMALLEST, tallest) == [], width


def test_search_is_forgiving_and_a_searched_table_says_so_on_paper(analyse, publish, browser):
    labels = ["St Mary’s", "St. Mary's North", "Guy’s", "Stoke–Mandeville", "Royal Free", "Barts"]
    table = pd.DataFrame({"ward": labels, "y": [400, 100, 100, 100, 400, 100], "n": 1000})
    table = pd.concat(
        [table, table.tail(1).assign(ward="Leeds"), table.tail(1).assign(ward="York")]
    )
    page = publish(analyse(table, model="binomial", group="ward", successes="y", trials="n"))
    show(browser, page, 1280)
    holder = browser.find_element("css selector", ".searchable")
    search, notice = (holder.find_element("css selector", name) for name in ("input", ".searched"))
    for typed, found in (
        ("St Mary's", labels[:2]),
        ("st marys", labels[:2]),
        ("stoke-mandeville", labels[3:4]),
        ("mary above", labels[:1]),
    ):
        search.clear()
        search.send_keys(typed)
        cells = holder.find_elements("css selector", "td:first-child")
        assert sorted(cell.text for cell in cells if cell.is_displayed()) == sorted(found), typed
    assert not notice.is_displayed()
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert notice.text == "Only the 1 of 8 rows that match “mary above” are printed."
