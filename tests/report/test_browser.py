"""A real report in headless Chromium."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.system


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
        place = [cell.text for cell in headings].index(heading)
        for _ in range(clicks):
            headings[place].find_element("css selector", "button").click()
        cells = holder.find_elements("css selector", f"td:nth-child({place + 1})")
        return [cell.text for cell in cells if cell.is_displayed()]

    estimates, decisions = browser.find_elements("css selector", ".searchable")
    assert column(estimates, "n", clicks=1) == [f"{size:,}" for size in sizes]
    assert column(estimates, "ward") == labels
    assert column(estimates, "n", clicks=1) == [f"{size:,}" for size in sizes[::-1]]
    assert column(estimates, "ward", clicks=1)[2:-1] == labels[3:]
    shown = column(decisions, "Difference from overall", clicks=1)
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
