"""Both pages on a phone and on paper, with names and texts that could be mistaken for markup."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from keras_lfm.cli.main import main
from tests.reports.support import write_csv

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
PATIENCE_MS = 180_000  # for a busy machine

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

ASPECTS = (
    '$\\price$ <i>&amp; "{{ 7 * 7 }}"',
    "服务 خدمة",
    *(f"ASPECT#{'X' * i}" for i in range(86)),
)
SITE = "</table><i>$5 $hop"
TEXT = "😀 é <script>document.write('<i>')</script> so rude & slow"


# The elements that reach past the screen's edge, or whose content is wider than they are.
CUT_OFF = """() => [...document.querySelectorAll('main *')].filter(each =>
    each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 2
).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file at a tablet's width and a phone's. It must need no other file, and fit."""
    page = browser.new_page(offline=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def visit(name):
        page.goto(Path(name).resolve().as_uri(), timeout=PATIENCE_MS)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (870, 360):
            page.set_viewport_size({"width": width, "height": 640})
            assert page.evaluate(CUT_OFF) == []
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert not page.locator("script, i").count()
        return page

    return visit


@pytest.fixture
def printed(browser):
    """Gives the text that is within the margins when a file is printed on A4."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs Poppler's pdftotext on PATH")

    def printed(name):
        page = browser.new_page(offline=True)
        page.goto(Path(name).resolve().as_uri(), timeout=PATIENCE_MS)
        command = ["pdftotext", "-layout", "-x", "0", "-y", "0", "-W", "565", "-H", "842", "-", "-"]
        text = subprocess.run(command, input=page.pdf(format="A4"), capture_output=True, check=True)
        return " ".join(text.stdout.decode().split())

    return printed


def test_the_report(keywords, visit):
    keywords.aspects, keywords.thresholds = ASPECTS, (0.5,) * len(ASPECTS)
    write_csv(
        "data.csv", [["text", *ASPECTS[:2]], [TEXT, "", "positive"], ["tasty", "positive", ""]]
    )
    assert main(["report", "model", "data.csv"]) == 0
    page = visit("report.html")
    assert page.locator(".scores th bdi").all_inner_texts() == list(ASPECTS)
    assert page.locator(".confusion").count() == len(ASPECTS)
    cells = page.locator("#polarity td").all_inner_texts()
    assert [cell.strip() for cell in cells] == [
        "row 2",
        TEXT,
        ASPECTS[1],
        "positive",
        "negative",
        "90.0",
    ]
    assert page.locator("#polarity mark").all_inner_texts() == ["rude"]


def test_the_summary(keywords, visit):
    keywords.aspects, keywords.thresholds = ASPECTS[:2], (0.5, 0.5)
    rows = [[TEXT, SITE, "2024-05-31"]] * 40 + [["tasty", "York", "2024-01-01"]] * 200
    write_csv("reviews.csv", [["text", "<i>site", "day"], *rows])
    assert main(["summarize", "model", "reviews.csv", "--by=<i>site", "--date=day"]) == 0
    page = visit("summary.html")
    assert page.locator("h3").all_inner_texts() == list(ASPECTS[:2])
    assert page.locator(".plots img").count() == 4
    assert page.locator(f".finding img[alt*='{SITE}']").count() == 1
    assert page.inner_text(".finding blockquote small") == f"row 2, 2024-05-31, {SITE}"
    assert page.inner_text("#legend") == "positive, negative and neutral."
    assert f"{ASPECTS[1]}, <i>site {SITE}, month 2024-05: 100.0%" in page.inner_text("#findings")
    assert page.locator("#aspect-2 .heat b").all_inner_texts() == ["▲ 100.0"]
    assert page.inner_text(".negative blockquote .text") == TEXT


def test_the_printed_report_keeps_its_last_columns_and_its_folded_aspects(keywords, printed):
    aspects = [f"LAPTOP#PART_{i}" for i in range(14)]
    keywords.aspects, keywords.thresholds = aspects, (0.5,) * len(aspects)
    rows = [["tasty", "positive"]] * 50 + [["tasty " + "soup" * 60, "neutral"]]
    write_csv("data.csv", [["text", aspects[0]], *rows])
    assert main(["report", "model", "data.csv"]) == 0
    text = printed("report.html")
    assert "F1, from 0 to 100 Verdict" in text
    assert "Aspect Label Model Probability, %" in text
    assert "neutral positive 90.0" in text
    assert f"{aspects[-1]} 0 – – – too few labels to judge" in text


def test_the_printed_summary_keeps_every_site_and_month(keywords, printed):
    keywords.aspects, keywords.thresholds = ("food", "service"), (0.5, 0.5)
    sites = [f"Branch{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    months = [f"{year}-{month:02}" for year in (2023, 2024) for month in range(1, 13)]
    rows = [["tasty", site, month] for site in sites for month in months]
    write_csv(
        "reviews.csv", [["text", "site", "month"], *rows, *[["rude", sites[-1], months[-1]]] * 39]
    )
    assert main(["summarize", "model", "reviews.csv", "--by=site", "--date=month"]) == 0
    overview, aspects = (
        printed("summary.html").split("Complaints by site The")[1].split("Aspect by aspect")
    )
    assert all(site in overview for site in sites)
    assert "▲ 61.9" in overview
    assert all(aspects.count(month) >= 2 for month in months)
    assert all(aspects.count(site) >= 4 for site in sites)
    assert "▲ 97.5" in aspects
