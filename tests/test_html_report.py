"""One whole report, whose figures' data is read from disk and whose page is used in a browser."""

import base64
import io
import json
import os
import shutil
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from helpers import pdf_pages
from planted_study import FORMULA, FRAME_STEPS, LABELS, SCRIPT, SEEDS, owner, planted_study
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.color import Color
from selenium.webdriver.support.wait import WebDriverWait

from lipschitz.reporting import rendering, style
from lipschitz.reporting.report import write_report

pytestmark = pytest.mark.slow

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1300,900",
]
# By figure, the column whose numbers tell the arms apart.
_WITNESSES = {
    **dict.fromkeys(["quality", "losses", "gradient_norms", "raw_generator", "bracket"], "value"),
    **dict.fromkeys(["quality_against_time", "tuning", "expected_best", "heat_maps"], "value"),
    **dict.fromkeys(["slopes", "layer_gradients"], "value"),
    **{"samples": "x", "weights": "low", "nearest_distances": "distance"},
}
_PAPER = "#fffffe"
_NOT_ARMS = {"real", "reference", "baseline"}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Every arm has the colour of real data, and a second process draws some of the figures."""
    study = planted_study(path=tmp_path_factory.mktemp("planted"))
    own_style = {"axes.prop_cycle": matplotlib.cycler(color=[style.REAL])}
    own_style["figure.facecolor"] = _PAPER
    with matplotlib.rc_context(own_style), pytest.MonkeyPatch.context() as patch:
        patch.setattr(rendering, "spare_cores", lambda: 1)
        write_report(study, study.path)
    return study.path


@pytest.fixture(scope="module")
def browser():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    assert all(programs), "Put chromium and chromedriver on PATH. On Debian: make browser"
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    options.unhandled_prompt_behavior = "dismiss and notify"  # An alert fails the next command.
    for flag in _FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root with its sandbox.
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield driver


@pytest.fixture
def page(browser, report):
    """Opens the page anew. Afterwards it must have logged nothing, and asked for nothing."""
    address = (report / "report.html").as_uri()
    browser.get_log("performance")
    load(browser, address)
    yield browser
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [x["params"] for x in events if x["method"] == "Network.requestWillBeSent"]
    asked = {x["request"]["url"] for x in requests if x["documentURL"] == address}
    assert {url for url in asked if not url.startswith("data:")} == {address}


def load(browser, address):
    """The driver may return before a page has been loaded again, so it goes by way of another."""
    browser.get("about:blank")
    browser.get(address)
    is_loaded = "return document.readyState === 'complete' && location.href === arguments[0]"
    WebDriverWait(browser, 60, 0.05).until(lambda _: browser.execute_script(is_loaded, address))


def find(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def shown(page, selector, attribute="textContent"):
    """Returns an attribute, or the text, of each matching element that takes up room."""
    script = """
        const [selector, attribute] = arguments;
        return [...document.querySelectorAll(selector)]
            .filter((element) => element.checkVisibility() && element.getClientRects().length)
            .map((element) => element.getAttribute(attribute) ?? element.textContent);
    """
    return page.execute_script(script, selector, attribute)


def point_at(page, element):
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    ActionChains(page, duration=0).move_to_element(element).perform()


def read(source):
    table = pd.read_csv(source)
    return table.assign(series=table["series"].str.removeprefix("'"))


def test_every_row_of_every_figure_names_its_true_series(report):
    tables = {path.stem: read(path) for path in report.glob("figures/*.csv")}
    assert tables.keys() == {path.stem for path in report.glob("figures/*.pdf")}
    for name, table in tables.items():
        assert set(table.loc[~table["element"].isin(_NOT_ARMS), "series"]) <= set(LABELS), name
    for name, column in _WITNESSES.items():
        table = tables[name].query(
            "series != 'threshold'"
        )  # That lies among the best arm's values.
        is_arm = ~table["element"].isin(_NOT_ARMS)
        assert set(table["series"][is_arm]) == set(LABELS), name
        assert list(table["series"][is_arm]) == list(map(owner, table[column][is_arm])), name
        assert not any(map(owner, table[column][~is_arm])), name
    for name in ("surfaces", "slope_map"):
        cells = tables[name].query("element == 'critic'")
        assert list(cells["series"]) == list(map(owner, cells["value"]))
        assert set(tables[name].drop(cells.index)["series"]) == {"real data"}

    lowest_bins = tables["marginals"].groupby(["element", "series"], sort=False)["percent"].first()
    assert lowest_bins["generated"][LABELS].tolist() == pytest.approx([100 / 9, 200 / 9, 300 / 9])
    assert lowest_bins["real"].to_dict() == {"real data": 0}
    working = tables["settings_that_work"].set_index("series")["value"]
    assert (working[SCRIPT] > 0, working[FORMULA], working["real data"]) == (True, 0, 0)


def test_every_process_draws_in_the_users_style(report):
    for path in report.glob("figures/*.svg"):
        assert _PAPER in path.read_text(), path


def test_names_stay_text_everywhere(page, report):
    assert page.title == find(page, "h1").text == f"{SCRIPT} {FORMULA}"
    assert len(page.find_elements(By.TAG_NAME, "script")) == 1
    assert shown(page, "#arms label") == LABELS
    for selector in ("#run-list td", "#figure-marginals text", "#figure-samples text"):
        assert {SCRIPT, FORMULA} <= {x.replace("\n", "") for x in shown(page, selector)}, selector
    assert SCRIPT in pdf_pages(report / "report.pdf")[0]
    for path in [*report.glob("figures/*.csv"), *report.glob("tables/*.csv")]:
        cells = pd.read_csv(path, header=None, dtype=str).fillna("").to_numpy().flat
        assert not any(cell.startswith("=") for cell in cells), path
    for path in [*report.glob("figures/*.svg"), *report.glob("tables/*.tex")]:
        assert "<script" not in path.read_text(), path


def test_the_slider_shows_one_step_of_every_arm(page):
    frames = "#figure-samples_over_training [data-step]"
    slider = find(page, ".slider input")
    for step in reversed(FRAME_STEPS):
        assert shown(page, frames, "data-step") == [str(step)] * len(LABELS)
        assert find(page, ".slider output").text == str(step)
        slider.send_keys(Keys.LEFT)


def test_an_arm_can_be_hidden_in_figures_and_tables(page):
    def arms():
        return [set(shown(page, f"{x} [data-arm]", "data-arm")) for x in (".picture", "tbody")]

    assert arms() == [set(LABELS)] * 2
    box = find(page, "#arms input")
    box.send_keys(Keys.SPACE)
    assert arms() == [set(LABELS) - {SCRIPT}] * 2
    box.click()
    assert arms() == [set(LABELS)] * 2


def test_a_table_sorts_by_number_and_by_text(page):
    def column(place):
        return shown(page, f"#run-list td:nth-child({place})")

    buttons = page.find_elements(By.CSS_SELECTOR, "#run-list th button")
    scores = sorted(column(3), key=float)
    buttons[2].send_keys(Keys.ENTER)
    assert column(3) == scores
    buttons[2].send_keys(Keys.ENTER)
    assert column(3) == scores[::-1]
    assert column(4) != sorted(column(4))
    buttons[3].click()
    assert column(4) == sorted(column(4))


def test_a_run_shows_its_curves_under_the_pointer_and_by_keyboard(page):
    tip = find(page, "#tip")
    assert not tip.is_displayed()
    point_at(page, find(page, "#run-list tbody tr"))
    assert tip.text.startswith(f"{SCRIPT}, seed 0\nW1\n110 at step 0,\n100 at step 10")
    assert len(shown(page, "#figure-quality .lit")) == 1

    point_at(page, find(page, "#figure-tuning [data-name]"))
    assert tip.text.startswith(f"{SCRIPT}, trial of x 1, y ")
    assert shown(page, "#tip polyline")

    point_at(page, find(page, "h1"))
    picture = find(page, "#figure-quality .picture")
    picture.send_keys(Keys.RIGHT * (SEEDS + 1))
    assert tip.text.startswith(f"{FORMULA}, seed 0\nW1\n210 at step 0")
    picture.send_keys(Keys.ESCAPE)
    assert not tip.is_displayed()


def test_a_term_is_explained_in_place(page):
    term = next(x for x in page.find_elements(By.CLASS_NAME, "term") if x.text.startswith("seed"))
    term.send_keys(Keys.ENTER)
    meaning = page.find_element(By.XPATH, "//dt[text()='seed']/following-sibling::dd").text
    assert find(page, "#tip").text == meaning


def test_each_figures_data_can_be_downloaded(page, report):
    names = shown(page, "figure:has(.picture) .download", "download")
    addresses = shown(page, "figure:has(.picture) .download", "href")
    held = {
        name: base64.b64decode(x.split(",")[1]) for name, x in zip(names, addresses, strict=True)
    }
    frames = read(io.BytesIO(held.pop("samples_over_training.csv"))).query("element == 'generated'")
    assert list(frames["series"]) == list(map(owner, frames["x"]))
    assert held == {path.name: path.read_bytes() for path in report.glob("figures/*.csv")}

    saved = Path("quality.csv").absolute()
    behaviour = {"behavior": "allow", "downloadPath": str(saved.parent)}
    page.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
    find(page, "#figure-quality .download").send_keys(Keys.ENTER)
    WebDriverWait(page, 30, poll_frequency=0.05).until(lambda _: saved.exists())
    assert saved.read_bytes() == held["quality.csv"]


def test_the_page_fits_a_phone_and_follows_dark_mode(page):
    def colours():
        body = find(page, "body")
        texts = [body.value_of_css_property(name) for name in ("background-color", "color")]
        return [Color.from_string(text).green for text in texts]

    paper, ink = colours()
    assert paper > 200 > 50 > ink
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    try:
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
        assert page.execute_script("return document.documentElement.scrollWidth") <= 360
        paper, ink = colours()
        assert ink > 200 > 50 > paper
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_the_page_reads_in_full_without_javascript(page):
    content = "h1, h2, p, li, dd, figcaption, td, .picture text, [data-step]"
    with_script = shown(page, content, "data-step")
    try:
        page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
        load(page, page.current_url)
    finally:
        page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert shown(page, "button, input") == []
    assert shown(page, content, "data-step") == with_script
    find(page, "#run-list summary").send_keys(Keys.ENTER)
    assert shown(page, "#run-list polyline")
