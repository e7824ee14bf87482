"""The page and the API reference, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from keras_lfm.serving.servable import load_servable
from tests.serving.support import BOTH, PATIENCE, StubServable, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page at a phone's width. No test may see it throw, or reach for another host."""
    page = browser.new_page(viewport={"width": 320, "height": 640})
    page.set_default_timeout(PATIENCE * 1000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note))

    def stop(route):
        faults.append(route.request.url)
        route.abort()

    def visit(client, path="/"):
        home = str(client.base_url.join("/"))
        page.route(lambda url: not url.startswith(home), stop)
        page.goto(str(client.base_url.join(path)))
        return page

    yield visit
    page.close()
    assert faults == []


def analyse(page, text):
    page.get_by_label("Review").fill(text)
    page.keyboard.press("Control+Enter")


def rows(page):
    return page.locator("tbody tr:not(.evidence)")


def test_by_keyboard_alone(visit, classifier_client, classifier):
    text = "our waiter was rude"
    page = visit(classifier_client)
    expect(page.get_by_label("Review")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    food, service = classifier.predict_proba([text])[0]
    expect(page.get_by_role("status")).to_have_text("Aspects mentioned: 1 of 2")
    expect(rows(page)).to_have_text(
        [f"service negative {service[2]:.0%}", f"food not mentioned {food[0]:.0%}"]
    )


def test_evidence_is_marked_after_emoji_and_markup(visit, classifier_client, classifier):
    text = '😀😀 cafe\u0301 <img src=x onerror="throw 1"> our waiter was rude'
    page = visit(classifier_client)
    analyse(page, text)
    service = page.locator("tbody", has=page.get_by_role("rowheader", name="service"))
    phrases = classifier.explain([text])[0].aspects["service"].phrases
    expect(service.locator("mark")).to_have_text(
        [phrase.text for phrase in sorted(phrases, key=lambda phrase: phrase.start)]
    )
    expect(service.locator(".evidence")).to_have_text(text)
    assert page.locator("img").count() == 0


def test_a_long_review_is_cut_to_the_words_around_the_evidence(visit, saved_classifier):
    with serving(load_servable(saved_classifier)) as client:
        page = visit(client)
        analyse(page, "we came on friday " * 200 + "our waiter was rude " + "W" * 50)
        expect(page.locator("mark", has_text="rude")).to_be_visible()
    assert " … " in page.locator(".evidence").last.text_content()
    assert len(page.locator(".evidence").last.text_content()) < 700
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_text_that_says_both(visit, classifier_client, classifier):
    page = visit(classifier_client)
    analyse(page, BOTH)
    (phrase, *_) = classifier.explain([BOTH])[0].aspects["food"].against
    expect(page.locator(".against")).to_contain_text(f"the opposite: “{phrase.text}”")


def test_it_says_what_the_model_is_unsure_of_or_cannot_do(visit, stub_client):
    page = visit(stub_client)
    analyse(page, "fine")
    expect(rows(page)).to_have_text(["food positive 70%", "service not mentioned 85%"])
    expect(page.locator("footer")).to_contain_text("A SavedModel cannot show the words")
    expect(page.locator(".evidence")).to_have_count(0)
    analyse(page, "so-so")
    expect(page.locator(".weak")).to_have_text("food perhaps positive 40%")
    analyse(page, "привет")
    expect(page.get_by_role("status")).to_contain_text("reads only English")
    expect(page.get_by_role("table")).to_be_hidden()


def test_text_stays_text_and_fits_a_phone(visit):
    markup = '<img src=x onerror="throw 1"></script>'
    with serving(StubServable((markup, "W" * 80))) as client:
        page = visit(client)
        analyse(page, markup)
        expect(page.get_by_role("rowheader")).to_have_text([markup, "W" * 80])
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_failures_replace_the_verdicts(visit, stub_client):
    page = visit(stub_client)
    analyse(page, "fine")
    expect(page.get_by_role("table")).to_be_visible()
    analyse(page, "refuse")
    expect(page.get_by_role("status")).to_have_text("<b>Refused</b>")
    expect(page.get_by_role("table")).to_be_hidden()
    page.route("**/predict", lambda route: route.abort())
    analyse(page, "fine")
    expect(page.get_by_role("status")).to_contain_text("cannot be reached")


def test_it_asks_for_the_token(visit):
    with serving(StubServable(), token="sesame") as client:
        page = visit(client)
        expect(page.get_by_label("Token")).to_be_hidden()
        analyse(page, "fine")
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type("sesam\n")
        expect(page.get_by_role("status")).to_have_text("That is not this server's token.")
        page.keyboard.type("e\n")
        expect(rows(page)).to_have_count(2)


def test_an_edit_outdates_the_answer_and_a_hung_server_is_given_up(visit, stub_client):
    page = visit(stub_client)
    page.clock.install()
    analyse(page, "fine")
    expect(rows(page)).to_have_count(2)
    with page.expect_request("**/predict"):
        analyse(page, "hold")
    with page.expect_event("requestfailed"):
        page.keyboard.type("!")
    expect(page.get_by_role("table")).to_have_class("stale")
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("status")).to_be_empty()

    with page.expect_request("**/predict"):
        analyse(page, "hold")
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("status")).to_contain_text("did not answer within 30 seconds")
    expect(page.get_by_role("table")).to_be_hidden()


def test_the_api_reference_works_without_other_hosts(visit, stub_client):
    page = visit(stub_client)
    page.get_by_role("link", name="API reference").click()
    page.get_by_text("/predict", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"confidence": 0.7')
