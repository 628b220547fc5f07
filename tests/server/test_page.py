"""The page, in a real browser."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from support.browser import chromium
from support.classifier import save_classifier
from support.longform import talk
from support.serving import HeldListener, encoded, serving

import eartune

MARKUP = "<img/src=x/onerror=document.title=1>&amp;"
SAMPLES, WORDS = talk(4)
CLIP = encoded(SAMPLES)
DROP = """([bytes, name]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(bytes, (letter) => letter.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


class MarkupListener(HeldListener):
    def _hear(self, samples, options):
        heard = super()._hear(samples, options)
        words = tuple(replace(word, word=word.word + MARKUP) for word in heard.words)
        return replace(heard, text=" ".join(word.word for word in words), words=words)


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    (microphone := tmp_path_factory.mktemp("page") / "microphone.wav").write_bytes(
        encoded(SAMPLES, subtype="PCM_16")
    )
    fakes = ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream")
    with chromium(*fakes, f"--use-file-for-fake-audio-capture={microphone}") as browser:
        page, trouble = browser.new_page(), []
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: "status of 4" in message.text or trouble.append(message.text))

        @contextmanager
        def visiting(model, **keywords):
            """Afterwards, checks that the page had no error and asked nothing of any other server."""
            with serving(model, **keywords) as client:
                urls = []
                page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
                page.goto(client.url)
                yield page
            assert not trouble and all(url.startswith((client.url, "data:")) for url in urls)

        yield visiting


def test_drop_a_file_read_it_hear_a_word_and_save_subtitles(visit):
    model = MarkupListener().model
    wanted = model.transcribe(CLIP, words=True)
    with visit(model) as page:
        page.wait_for_selector("#drop")
        page.evaluate(DROP, [CLIP.decode("latin-1"), f"{MARKUP}.wav"])
        page.wait_for_selector("#result")
        assert page.inner_text("#transcript p") == wanted.text and page.inner_text("#name") == f"{MARKUP}.wav"
        assert page.locator("#transcript span").all_inner_texts() == [word + MARKUP for word in WORDS]
        assert page.title() == "listener" and not page.locator("img").count()

        page.evaluate("void (window.paused = new Promise((done) => (player.onpause = done)))")
        page.locator("#transcript span").nth(1).click()
        start, end = page.evaluate("paused.then(() => [player.played.start(0), player.played.end(0)])")
        assert start == pytest.approx(wanted.words[1].start, abs=0.1) and end >= wanted.words[1].end

        for kind, text in (("srt", wanted.to_srt()), ("vtt", wanted.to_vtt()), ("txt", wanted.text + "\n")):
            with page.expect_download() as download:
                page.click(f"#{kind}")
            assert Path(download.value.path()).read_text(encoding="utf-8") == text

        page.set_input_files(
            "#file", {"name": "notes.wav", "mimeType": "audio/wav", "buffer": b"just some notes"}
        )
        assert "notes.wav is not audio" in page.wait_for_selector("#error").inner_text()


def test_give_the_key_and_record(visit):
    listener = HeldListener(times_words=False)
    with visit(listener.model, key="sesame") as page:
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        page.fill("#keywords", "Oslo, New York")
        page.click("#record")
        page.wait_for_selector("#record.on")
        page.wait_for_timeout(1500)
        page.click("#record")
        assert page.wait_for_selector("#transcript span").inner_text()
        assert page.inner_text("#name") == "recording.webm"
        assert [hotword.text for hotword in listener.options.hotwords] == ["Oslo", "New York"]


def test_classify_a_text(visit, tiny):
    model = eartune.load(tiny(save_classifier, labels=(MARKUP, "plain")))
    with visit(model) as page:
        page.fill("#text", "the cat")
        page.click("#texts button")
        page.wait_for_selector("#scores")
        labels = page.locator("#scores td:first-child").all_inner_texts()
        assert labels[0] == model.classify("the cat").label and set(labels) == {MARKUP, "plain"}
