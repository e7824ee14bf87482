"""Both pages in a real browser, with names and texts that could be mistaken for markup."""

from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from keras_lfm.cli.main import main
from tests.reports.support import write_csv
from tests.serving.test_page import CHROMIUM, QUIET

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

ASPECTS = (
    '$\\price$ <i>&amp; "{{ 7 * 7 }}"',
    "服务 خدمة",
    *(f"ASPECT#{'X' * i}" for i in range(86)),
)
SITE = "</table><i>$5 $hop"
TEXT = "😀 é <script>document.write('<i>')</script> so rude & slow"


@pytest.fixture
def visit():
    """Opens a file at a phone's width. It must need no other file, and fit."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 360, "height": 640}, offline=True)
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def visit(name):
            page.goto(Path(name).resolve().as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            assert [url for url in requests if not url.startswith("data:")] == [page.url]
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            assert not page.locator("script, i").count()
            return page

        yield visit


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
    assert page.locator("img").count() == 2
    assert f"{ASPECTS[1]}, <i>site {SITE}, month 2024-05: 100.0%" in page.inner_text("#findings")
    assert page.locator("#aspect-2 .heat b").all_inner_texts() == ["▲ 100.0"]
    assert page.inner_text(".negative blockquote .text") == TEXT
