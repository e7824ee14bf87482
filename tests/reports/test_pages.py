"""Both pages on a phone and on paper, with names and texts that could be mistaken for markup."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import keras_lfm
from keras_lfm.cli.main import main
from tests.reports.support import KeywordClassifier, write_csv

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


# What reaches past the screen's edge, outside the boxes in which a wide table may scroll.
CUT_OFF = """() => [...document.querySelectorAll('main *:not(.scroll *)')].filter(each =>
    each.getBoundingClientRect().right > innerWidth
).map(each => each.outerHTML.slice(0, 80))"""
# The words of names that are broken across lines, though they would fit on one.
BROKEN = """() => [...document.querySelectorAll('bdi')].flatMap(name => [...name.childNodes])
    .flatMap(node => [...node.textContent.matchAll(/[A-Za-z]{2,24}\\b/g)].filter(word => {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length > 1 && !word[0].includes('XXX');
    }).map(word => word[0]))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file at a desktop's width and a phone's. It must need no other file, and fit."""
    page = browser.new_page(offline=True)
    requests = []
    page.on("pageerror", pytest.fail)
    page.on("request", lambda request: requests.append(request.url))

    def visit(name):
        page.goto(Path(name).resolve().as_uri(), timeout=PATIENCE_MS)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 640})
            assert page.evaluate(CUT_OFF) == page.evaluate(BROKEN) == []
            assert page.evaluate("document.documentElement.scrollWidth") == width
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert not page.locator("i").count()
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
    assert not page.locator("script").count()
    assert page.locator(".plot circle").count() == page.locator(".beside tbody tr").count() > 0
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


def summarize_two_sites(keywords, *flags):
    """One site, whose name looks like markup, complains in May. The other is content all year."""
    keywords.aspects, keywords.thresholds = ASPECTS[:2], (0.5, 0.5)
    rows = [[f"{TEXT}. Table {i}", SITE, "2024-05-31", 1] for i in range(40)]
    rows += [["tasty", "Llanfairpwllgwyngyll", f"2024-{1 + i % 5:02}-01", 5] for i in range(200)]
    rows += [["Nice view. Bland, and bland soup", "Llanfairpwllgwyngyll", "2024-01-01", 3]] * 3
    write_csv("reviews.csv", [["text", "<i>site", "day", "stars"], *rows])
    columns = ["--by=<i>site", "--date=day", "--rating=stars", "--as-written"]
    assert main(["summarize", "model", "reviews.csv", *columns, *flags]) == 0


def test_the_summary_answers_first_and_its_figures_lead_to_their_reviews(keywords, visit):
    summarize_two_sites(keywords)
    page = visit("summary.html")
    topics = ["Complaints", "Praise", "Worst group", "Rising", "Ratings"]
    assert page.locator("#answers dt").all_inner_texts() == topics
    assert f"In {SITE}, 100% of reviews complain, against 1.5%" in page.inner_text("#answers")
    assert page.locator("#answers dd").last.bounding_box()["y"] < 640
    assert page.locator(".aspect h3 > bdi").all_inner_texts() == [ASPECTS[1], ASPECTS[0]]

    def shown():
        return int(page.inner_text("#count"))

    assert shown() == 43
    page.locator("#answers a", has_text=SITE).click()
    assert (shown(), page.locator("#list blockquote").count()) == (40, 30)
    assert 0 <= page.locator("#filters").bounding_box()["y"] < 200
    assert page.inner_text("#list .text") == f"{TEXT}. Table 0"
    assert page.inner_text("#list mark") == "</script> so rude & slow."
    assert page.inner_text("#list small").startswith(f"row 2 · 2024-05-31 · {SITE} · stars: 1")
    page.click("#more")
    assert page.locator("#list blockquote").count() == 40
    page.fill("[name=search]", "TABLE 39")
    assert shown() == 1
    page.get_by_text("Clear", exact=True).click()
    assert shown() == 243
    page.select_option("[name=aspect]", ASPECTS[0])
    page.select_option("[name=until]", "2024-01")
    assert shown() == 43
    page.select_option("[name=polarity]", "negative")
    assert page.locator("#list mark").all_inner_texts() == ["bland soup"] * 3
    page.locator(".aspect .bars a").nth(4).click()
    assert shown() == 40
    page.locator(".theme b a").first.click()
    assert shown() == 40
    assert not page.locator("i").count()


def test_a_page_that_cannot_hold_every_review_keeps_the_rare_ones(keywords, visit, monkeypatch):
    monkeypatch.setattr("keras_lfm.reports.origin.MOST_BYTES_OF_REVIEWS", 4000)
    summarize_two_sites(keywords)
    page = visit("summary.html")
    assert "of the 243 reviews" in page.inner_text("#held")
    page.select_option("[name=aspect]", ASPECTS[0])
    assert page.inner_text("#count") == "3"


def test_the_summary_works_in_a_notebook_s_frame(browser):
    summary = keras_lfm.summarize(KeywordClassifier(), ["rude", "tasty", "so tasty"])
    page = browser.new_page(offline=True)
    page.set_content(summary._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#answers a", has_text="food").click()
    assert frame.locator("#list mark").all_inner_texts() == ["so tasty", "tasty"]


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


def test_the_printed_summary_has_whole_tables_and_its_folded_quotes(keywords, printed):
    aspects = ["food", "service", *(f"RESTAURANT#MISCELLANEOUS_{i}" for i in range(6))]
    keywords.aspects, keywords.thresholds = aspects, (0.5,) * len(aspects)
    sites = [f"Branch{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    rows = [["tasty", site] for site in sites] * 24 + [["a rude host", sites[-1]]] * 39
    write_csv("reviews.csv", [["text", "site"], *rows])
    assert main(["summarize", "model", "reviews.csv", "--by=site"]) == 0
    before, table = printed("summary.html").split("Complaints by site")
    assert "a rude host" in before
    assert f"{sites[-1]} 63 ▲ 62% ▲ 62% 0% 0% 0% 0% 0%" in table
    assert [table.count(site) for site in sites] == [1] * len(sites)
