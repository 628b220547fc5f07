"""What a trained model lost, each with the option to change."""

from collections.abc import Iterator

from eartune.report.analysis import Analysis
from eartune.report.retention import language_name
from eartune.results.scores import METRIC_NAMES, SpeechScores, Style
from eartune.results.train import Kept
from eartune.scoring.style import style_of

LOST_SHARE = 0.25  # of the marks or capitals
FEWEST_MARKS = 10  # that the starting model wrote; a change in fewer is chance
LOST_POINTS = 0.03  # of one language's error, or of the raw WER
FEWEST_ROWS = 10
LARGE_DRIFT = 0.4


def unmeasured(is_speech: bool) -> str:
    options = "--keep or --test" if is_speech else "--test"
    return f"Nothing here measures forgetting: give {options} a sample of what else the model must handle."


def losses_on(analysis: Analysis, name: str, blend: float, could_keep_style: bool) -> Iterator[str]:
    if not analysis.other or not analysis.difference:
        return
    before, after = analysis.other.scores, analysis.this.scores
    change_less = _change_less(blend)
    if after.error > before.error:
        doubt = (
            "" if analysis.difference.verdict == "worse" else " With this little data, that may be chance."
        )
        advice = "A lower --lr, fewer --epochs or --lora changes it less."
        if not analysis.chose_checkpoint:
            advice = f"To hold it there, use {'--keep with speech like it, or ' * analysis.is_speech}{change_less}."
        yield (
            f"The model got worse on {name}: {before.headline()} before training, and {after.headline()} after."
            f"{doubt} {advice}"
        )
    if not isinstance(before, SpeechScores) or not isinstance(after, SpeechScores):
        return
    for old, new in zip(before.languages, after.languages, strict=True):
        if len(after.languages) > 1 and new.rows >= FEWEST_ROWS and new.error - old.error > LOST_POINTS:
            yield (
                f"The model got worse in {language_name(new.language)} on {name}: {METRIC_NAMES[new.metric]} "
                f"{old.error:.1%} before training, and {new.error:.1%} after, on {new.rows:,} rows. To hold it "
                f"there, use --keep with speech in that language, or {change_less}."
            )
    wanted = style_of(example.text for example in analysis.this.examples)
    if lost := list(_lost_style(before.style, after.style, after.words, wanted)):
        yield _style_finding(name, lost, blend, could_keep_style)
    elif wanted.punctuation and after.raw.wer - before.raw.wer > max(0, after.wer - before.wer) + LOST_POINTS:
        style = "--style keep, or " * could_keep_style
        yield (
            f"On {name} the model's case and punctuation moved away from the transcripts': raw WER "
            f"{before.raw.wer:.1%} before training, and {after.raw.wer:.1%} after. Use {style}{change_less}."
        )


def losses_kept(kept: Kept, blend: float, could_keep_style: bool) -> Iterator[str]:
    if kept.drift is not None and kept.drift > LARGE_DRIFT:
        yield (
            f"The model drifted on {kept.data}: its transcripts differ from the starting model's by "
            f"{METRIC_NAMES[kept.metric]} {kept.drift:.1%}. To hold it closer, use {_change_less(blend)}."
        )
    if (
        kept.before
        and kept.after
        and (lost := list(_lost_style(kept.before, kept.after, kept.words, kept.before)))
    ):
        yield _style_finding(kept.data, lost, blend, could_keep_style)


def _style_finding(name: str, lost: list[str], blend: float, could_keep_style: bool) -> str:
    advice = "--style keep" if could_keep_style else _change_less(blend)
    return f"On {name} the model {' and '.join(lost)}. To hold its style, use {advice}."


def _change_less(blend: float) -> str:
    return f"a --blend above {blend:g} or a lower --lr" if blend < 1 else "a lower --lr"


def _lost_style(before: Style, after: Style, words: int, wanted: Style) -> Iterator[str]:
    for name, what in (("punctuation", "punctuation marks"), ("capitals", "capitalised words")):
        old, new, own = (getattr(style, name) for style in (before, after, wanted))
        # Coming down to the transcripts' own rate is learning, unless they have next to none.
        floor = min(old, own) if own * words >= FEWEST_MARKS else old
        if old * words >= FEWEST_MARKS and new < (1 - LOST_SHARE) * floor:
            yield f"went from {100 * old:.0f} to {100 * new:.0f} {what} in 100 words"
