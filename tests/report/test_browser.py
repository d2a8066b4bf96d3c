"""The HTML page of a large report, driven in Chromium."""

import shutil

import pytest
from support import need

pytestmark = pytest.mark.slow
MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"
CASES = 45_000


@pytest.fixture
def browser():
    need(shutil.which("chromedriver") and shutil.which("chromium"), "Chromium and its driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_a_cell_leads_to_its_cases_and_filters_narrow_them(browser, command, made_up, tmp_path):
    testers, levels = ("put", "get", "reduce", "fence", "atomic", "p"), ("host", "stream", "wg")
    levels += ("wave", "thread")
    cases = {f"{testers[n % 6]}/{levels[n % 5]}/pes=2,count={n}": "pass" for n in range(CASES - 3)}
    cases["reduce/wg/pes=3,count=7"] = {"status": "fail", "message": MARKUP}
    for count in (1, 2):
        cases[f"put/host/pes=2,count={count},timing=latency"] = [1.0, 2.0, 3.0, 4.0, 9.0]
    assert command("report", made_up("r.json", cases), "--html", "page.html")[0] == 1
    browser.get((tmp_path / "page.html").as_uri())

    def find(selector):
        return browser.find_element("css selector", selector)

    def shown():
        count = int(find("#count").text.split()[0].replace(",", ""))
        return count, len(browser.find_elements("css selector", "#cases tr"))

    assert shown() == (CASES, 200)
    find("#more").click()
    assert shown() == (CASES, 400)
    find("a[data-chapter=collectives][data-level=wg]").click()
    assert shown() == (sum(each.startswith("reduce/wg/") for each in cases), 200)
    find("#search").send_keys("PES=3")
    assert shown() == (1, 1) and MARKUP in find("#cases tr").text
    find("header a[data-status=pass]").click()
    assert shown()[0] == CASES - 1

    find("figure summary").click()
    assert "3.00 us (67%)" in find("figure table").text
    assert browser.execute_script("return document.querySelector('.bars').getBBox().height") > 5
    assert browser.title != "ran" and not browser.get_log("browser")
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
