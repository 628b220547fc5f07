"""Corpus WER and CER: all errors over all reference words, never a mean of rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from eartune.results.scores import LanguageScores, ModelLabelled, Normalizer, RawScores, SpeechScores
from eartune.scoring.align import align, distance
from eartune.scoring.hotwords import score_hotwords
from eartune.scoring.intervals import Tally, rate, rate_interval
from eartune.scoring.normalize import NAME, VERSION, characters, normalize, script_balance
from eartune.scoring.style import style_of


class Transcribed(NamedTuple):
    text: str
    hypothesis: str
    speaker: str | None = None
    language: str | None = None  # of the text, for its case rules
    labelled_by: str | None = None


def written_in(language: str | None, task: str | None) -> str | None:
    """The language of a row's text, given what is spoken. Whisper translates into English only."""
    return "en" if task == "translate" else language


def score_speech(rows: Sequence[Transcribed], hotwords: Sequence[str] = ()) -> tuple[SpeechScores, Tally]:
    """The scores, and each row's counts for the figure that leads."""
    word_errors, words, character_errors, lengths, speakers = [], [], [], [], []
    edits = {"equal": 0, "replace": 0, "delete": 0, "insert": 0}
    raw_word_errors = raw_words = raw_character_errors = raw_characters = 0
    balances, hypotheses = [], []
    by_language: defaultdict[str | None, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        reference, hypothesis = normalize(row.text, row.language), normalize(row.hypothesis, row.language)
        balances.append(script_balance(reference))
        hypotheses.append(row.hypothesis)
        by_language[row.language].append(place)
        speakers.append(row.speaker)

        wrong = 0
        for span in align(reference.split(), hypothesis.split()):
            size = max(len(span.reference), len(span.hypothesis))
            edits[span.kind] += size
            wrong += size if span.kind != "equal" else 0
        word_errors.append(wrong)
        words.append(len(reference.split()))

        letters = characters(reference)
        character_errors.append(distance(letters, characters(hypothesis)))
        lengths.append(len(letters))

        written = _raw_words(row.text)
        raw_word_errors += distance(written, _raw_words(row.hypothesis))
        raw_words += len(written)
        raw_character_errors += distance(row.text.strip(), row.hypothesis.strip())
        raw_characters += len(row.text.strip())

    by_word = Tally.of(word_errors, words, speakers)
    by_character = Tally.of(character_errors, lengths, speakers)
    leading = by_character if sum(balances) > 0 else by_word
    languages = tuple(
        LanguageScores(
            language,
            len(own),
            wer=by_word.of_rows(own).rate,
            cer=by_character.of_rows(own).rate,
            metric="cer" if sum(balances[place] for place in own) > 0 else "wer",
        )
        for language, own in sorted(by_language.items(), key=lambda pair: pair[0] or "")
    )
    labellers = [row.labelled_by for row in rows if row.labelled_by]
    texts = ((row.text, row.hypothesis, row.language) for row in rows)
    scores = SpeechScores(
        rows=len(speakers),
        wer=by_word.rate,
        cer=by_character.rate,
        wer_interval=rate_interval(by_word),
        cer_interval=rate_interval(by_character),
        metric="cer" if leading is by_character else "wer",
        resampled=leading.resampled,
        speakers=len({speaker for speaker in speakers if speaker}),
        words=sum(words),
        substitutions=edits["replace"],
        deletions=edits["delete"],
        insertions=edits["insert"],
        normalizer=Normalizer(NAME, VERSION),
        raw=RawScores(rate(raw_word_errors, raw_words), rate(raw_character_errors, raw_characters)),
        style=style_of(hypotheses),
        languages=languages if any(by_language) else (),
        hotwords=score_hotwords(hotwords, texts) if hotwords else None,
        model_labelled=ModelLabelled(len(labellers), tuple(dict.fromkeys(labellers))) if labellers else None,
    )
    return scores, leading


def _raw_words(text: str) -> list[str]:
    # As jiwer has it: a space or any run of white space parts words, and a lone tab does not.
    return [word for word in re.split(r"\s{2,}| ", text.strip()) if word]
