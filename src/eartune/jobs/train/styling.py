"""`--style`: which rows take the starting model's case and punctuation, and their labels once they have."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from eartune.data.example import Example
from eartune.errors import OptionError
from eartune.families.family import Family
from eartune.jobs.train.starting_model import StartingModel
from eartune.options import TrainSettings
from eartune.progress import note
from eartune.scoring.restyle import restyle, usual_spellings
from eartune.scoring.speech import written_in
from eartune.scoring.style import Aspect, lacking

ROWS_TO_JUDGE = 20  # a manifest with fewer in a language is taken to be written as the rest is
JUDGED_ROWS = 2000

_BOTH: frozenset[Aspect] = frozenset({"case", "punctuation"})


class Styler:
    def __init__(self, family: Family, examples: Sequence[Example], settings: TrainSettings) -> None:
        """`examples` are those that training begins with. They decide for a stream's later rows too."""
        self.family, self.settings = family, settings
        self._otherwise: frozenset[Aspect] = frozenset()
        self._by_source: dict[tuple[str, str | None], frozenset[Aspect]] = {}
        if settings.style == "keep":
            if not self.family.learner.has_style:
                raise OptionError(
                    f"--style keep does not apply to this {self.family.traits.family} model, which has no case "
                    "or punctuation of its own to keep. Leave it out."
                )
            self._otherwise = _BOTH
        elif settings.style != "learn" and self.family.learner.has_style:
            texts = defaultdict(list)
            for example in examples:
                texts[example.file, example.language].append(example.text)
            self._otherwise = _lacking([example.text for example in examples])
            self._by_source = {key: _lacking(own) for key, own in texts.items() if len(own) >= ROWS_TO_JUDGE}
        self.kept = frozenset[Aspect]().union(*map(self._aspects, examples))

    @property
    def could_keep_more(self) -> bool:
        return self.family.learner.has_style and self.kept != _BOTH

    def announce(self) -> None:
        if self.kept:
            kept = " and ".join(sorted(self.kept))
            why = "" if self.settings.style == "keep" else f"Transcripts lack {kept.replace('and', 'or')}. "
            note(f"{why}The model keeps its own {kept}; with --style learn it would write as they do.")

    def restyled(self, start: StartingModel, examples: Sequence[Example]) -> Sequence[Example]:
        settings = self.settings
        rows = [row for row, example in enumerate(examples) if example.text and self._aspects(example)]
        if not rows:
            return examples
        heard = start.transcribe("style", [examples[row] for row in rows], settings.language, settings.task)
        spellings, labelled = usual_spellings(each.text for each in heard), list(examples)
        for row, hypothesis in zip(rows, heard, strict=True):
            example = examples[row]
            language = written_in(example.language or settings.language, example.task or settings.task)
            for model in (hypothesis.text, ""):  # the marks may take a row past the limit on tokens
                text = restyle(example.text, model, self._aspects(example), language, spellings)
                labelled[row] = replace(example, text=text)
                if self.family.learner.accepts(labelled[row], settings):
                    break
            else:
                labelled[row] = example
        return labelled

    def _aspects(self, example: Example) -> frozenset[Aspect]:
        return self._by_source.get((example.file, example.language), self._otherwise)


def _lacking(texts: Sequence[str]) -> frozenset[Aspect]:
    judged = texts[:: len(texts) // JUDGED_ROWS + 1]
    has_letter_case = sum(text.lower() != text.upper() for text in judged) * 2 > len(judged)
    return lacking(judged) - (set() if has_letter_case else {"case"})
