"""One upload through `transcribe`'s own path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from eartune.audio.channels import ChannelChoice
from eartune.audio.clip import BytesClip
from eartune.audio.encoded import open_encoded
from eartune.audio.headers import read_header
from eartune.audio.recorded import recorded_blocks
from eartune.data.example import Example
from eartune.inference.hotword_list import read_hotwords
from eartune.inference.predict import require_usable
from eartune.inference.recordings import Recording, stated_seconds
from eartune.inference.sharing import Caller, Withdrawn
from eartune.inference.transcripts import transcripts_of
from eartune.longform.joining import Part, join
from eartune.options import DecodeOptions, Seconds
from eartune.results.transcribe import Transcript
from eartune.server.questions import Question
from eartune.server.refusals import Refusal, blaming


@dataclass(frozen=True)
class Heard:
    transcript: Transcript
    parts: list[Part]
    seconds: Seconds
    language: str | None


@dataclass(frozen=True)
class Hearing:
    options: DecodeOptions
    channel: ChannelChoice
    max_seconds: Seconds

    def hear(self, question: Question, caller: Caller, on_text: Callable[[str], None]) -> Heard:
        """For a stream, `on_text` is given the text so far, each time that it grows."""
        options, clip = self._options(question, caller), question.clip
        seconds, parts = self._seconds(clip, caller), []

        def heard(part: Part) -> None:
            parts.append(part)
            if question.stream and self.channel != "each":  # channels are put in order only at the end
                on_text(join(parts).text)

        recordings = [Recording(clip, clip.name, Path("audio"))]
        (transcript,) = transcripts_of(caller, recordings, options, channel=self.channel, heard=heard)
        return Heard(
            transcript, parts, seconds, transcript.language or options.language or caller.traits.language
        )

    def _options(self, question: Question, caller: Caller) -> DecodeOptions:
        options, traits = self.options, caller.traits
        if "word" in question.granularities and not traits.times_words:
            message = (
                "This model cannot time words. Ask for the times of segments, or if it is an export, "
                "serve the model that it was made from."
            )
            raise Refusal(message, "timestamp_granularities", "unsupported_value")
        if question.translate:
            if not traits.translates:
                message = f"This {traits.family} model cannot translate. Use /v1/audio/transcriptions."
                raise Refusal(message, "model", "unsupported_model")
            options = replace(options, task="translate")
        if question.language:
            with blaming("language"):
                options = replace(options, language=question.language)
                require_usable(caller, [Example()], options)
        if question.prompt:
            with blaming("prompt"):
                caller.check(options := replace(options, prompt=question.prompt))
        if question.keywords:
            with blaming("keywords"):
                hotwords = read_hotwords([*question.keywords, *options.hotwords])
                caller.check(options := replace(options, hotwords=hotwords))
        makes_cues = question.format in ("srt", "vtt") or "subtitles" in question.include
        return replace(options, words="word" in question.granularities or (makes_cues and traits.times_words))

    def _seconds(self, clip: BytesClip, caller: Caller) -> Seconds:
        """A small file can hold days of audio, and a browser's recording does not state its length at all."""
        seconds = stated_seconds(clip) or 0.0
        with open_encoded(clip) as file:
            is_exact = seconds > 0 and read_header(file).suits_sndfile
        if seconds <= self.max_seconds and not is_exact:
            seconds = 0.0
            for block in recorded_blocks(clip):
                if caller.has_left:
                    raise Withdrawn
                if (seconds := seconds + block.seconds) > self.max_seconds:
                    break
        if seconds > self.max_seconds:
            message = f"{clip.name} lasts over {self.max_seconds:g} s, the server's --max-seconds. Send it in parts."
            raise Refusal(message, "file", "too_long", 413)
        return seconds
