import pytest
from support.browser import chromium
from support.scores import transcribed
from support.speech import babble

from eartune.audio.clip import ArrayClip
from eartune.jobs.reporting import analyse, write_report
from eartune.report.analysis import Report

MARKUP = '</p><script>document.title = "ran"</script><img src=x onerror="document.title = 1"> &amp; {{ 7*7 }}'
ARABIC = "iPhone الجديد وصل إلى المتجر اليوم"
ROWS = [  # text, before, after
    ("one two three four", "one two three four", "one too tree for"),
    ("the zebra crossed", "a zebra crust", "the zebra crossed"),
    ("we like green tea", "we like green sea", "we like queen bee"),
    (MARKUP, "", f"<b>bold</b> {MARKUP}"),
    (ARABIC, ARABIC, ARABIC.replace("وصل", "دخل")),
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    """One visit for all tests. `page.trouble` gathers console messages, exceptions and requests."""
    folder = tmp_path_factory.mktemp("report")
    texts, *hypotheses = zip(*ROWS, strict=True)
    clips = [ArrayClip(babble(2), 16_000)]
    before, after = (transcribed(texts, side, speakers=[MARKUP, "b"], clips=clips) for side in hypotheses)
    write_report(folder, Report(MARKUP, "other", [analyse("rows.csv", after, before)], {"note": MARKUP}))
    address = (folder / "report.html").as_uri()

    page = browser.new_page(offline=True)
    page.trouble = trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on(
        "request", lambda request: request.url.startswith((address, "data:")) or trouble.append(request.url)
    )
    page.goto(address)
    return page


@pytest.fixture(autouse=True)
def untroubled(page):
    page.fill("#search", "")
    page.click(".tabs button[data-list='']")
    yield
    assert page.trouble == []


def shown(page):
    return page.locator("table.rows tbody tr:visible .own").all_text_contents()


def test_a_clip_plays_and_stops(page):
    button, audio = page.locator(".play").first, page.locator("audio").first
    button.click()
    waited = "audio => new Promise(done => audio.addEventListener('timeupdate', () => done(audio.duration)))"
    assert audio.evaluate(
        f"audio => audio.currentTime > 0 ? audio.duration : ({waited})(audio)"
    ) == pytest.approx(2, abs=0.2)
    page.locator(".play").nth(1).click()
    assert audio.evaluate("audio => audio.paused && !audio.error")


def test_rows_sort_both_ways(page):
    page.click("table.rows th:has-text('change')")
    assert (shown(page)[0], shown(page)[-1]) == ("one two three four", MARKUP)
    page.click("table.rows th:has-text('change')")
    assert (shown(page)[0], shown(page)[-1]) == (MARKUP, "one two three four")


def test_lists_and_search_narrow_the_rows(page):
    page.click(".tabs button[data-list='improved']")
    assert shown(page) == [MARKUP, "the zebra crossed"]
    page.fill("#search", "LIKE queen")
    assert shown(page) == ["we like green tea"]
    page.fill("#search", "unicorn")
    assert shown(page) == []
    assert page.is_visible("#nothing")


def test_markup_shows_as_text(page):
    assert MARKUP in shown(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.title().endswith("eartune report")


def test_right_to_left_text_begins_on_the_right(page):
    first_is_right_of_last = """line => {
        const words = [...line.childNodes].filter(node => node.nodeType == 3 && node.data.trim());
        const left = (node, at) => {
            const range = new Range();
            range.setStart(node, at);
            range.setEnd(node, at + 1);
            return range.getBoundingClientRect().left;
        };
        return left(words[0], 1) > left(words.at(-1), words.at(-1).data.trimEnd().length - 1);
    }"""
    for line in (".own", ".diff:not(.other)"):
        assert page.locator(line, has_text="iphone").evaluate(first_is_right_of_last)
    assert not page.locator(".own", has_text="green tea").evaluate(first_is_right_of_last)


def test_the_page_follows_light_and_dark(page):
    def red_of_background(scheme):
        page.emulate_media(color_scheme=scheme)
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))

    assert red_of_background("dark") < 40 < 200 < red_of_background("light")
