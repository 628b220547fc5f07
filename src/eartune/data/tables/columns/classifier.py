"""The columns of a classifier's table."""

from itertools import combinations

from eartune.data.request import STEER_WITH_IT
from eartune.data.tables import names
from eartune.data.tables.columns.choice import Choice
from eartune.data.tables.columns.content import Column, has_a_class_per_row
from eartune.errors import DataError

_MOST_LABEL_WORDS = 4


def for_classifier(choice: Choice) -> None:
    choice.take("label", choice.by_name("label", lambda c: bool(c.values) or choice.request.need_target))
    if "text" not in choice.roles and ("label" in choice.roles or not choice.request.need_target):
        _named_pair(choice)
    choice.take("text", choice.by_name("text"))
    choice.take("pair", choice.by_name("pair"))
    free = choice.free(speech=False)
    wanted = ("text" not in choice.roles) + ("label" not in choice.roles)
    # In a table of a few rows, the labels 0, 1, 2 look like row numbers, and may be all that there is.
    useful = [c for c in free if not c.counts_rows and not c.identifies_rows]
    if len(useful) >= wanted and ("label" in choice.roles or any(c.repeats or c.words < 1.5 for c in useful)):
        free = useful
    if "text" not in choice.roles:
        _texts_by_content(choice, free)
    if "label" not in choice.roles and (choice.request.need_target or choice.unnamed):
        _label_by_content(choice, [column for column in free if column in choice.left()])


def _named_pair(choice: Choice) -> None:
    spelt = {names.key(column.name): column for column in choice.left()}
    for first, second in names.PAIRS:
        if first in spelt and (second in spelt or "pair" in choice.roles):
            choice.roles = {
                "text": spelt[first],
                "pair": choice.roles.get("pair") or spelt[second],
            } | choice.roles
            return


def _texts_by_content(choice: Choice, free: list[Column]) -> None:
    ranked = sorted((c for c in free if c.holds_strings and not c.numbers), key=lambda c: -c.variety)
    if choice.in_memory and choice.unnamed:  # tuples are (text, label) unless their content says otherwise
        ranked.sort(key=lambda c: (-len(set(c.texts)), c.words < 3, int(c.name)))
    if not ranked:
        tokens = any(column.name == "input_ids" for column in choice.columns)
        raise choice.missing("text", "of texts", " Token ids cannot be used: keep the text." * tokens)
    needs_label = "label" not in choice.roles and choice.request.need_target
    rivals = [c for c in ranked[1:] if c.words >= 1.5 and c.variety > ranked[0].variety / 4]
    if rivals and len(free) > 1 + needs_label and "pair" not in choice.roles:
        if not choice.unnamed:
            raise choice.unclear("text", "the text", [ranked[0], *rivals], " A second is --pair-column.")
        choice.roles["text"], choice.roles["pair"] = (c for c in free if c in (ranked[0], rivals[0]))
    choice.take("text", ranked)


def _refuse_unless_classes(choice: Choice, column: Column) -> None:
    """Any file of two columns could pass for texts and labels, so a guess needs more than that."""
    timed = any(
        any(":" in text or "." in text for text in second.texts)
        and 0 < len(first.numbers) == len(second.numbers)
        and all(start < end for start, end in zip(first.numbers, second.numbers, strict=True))
        for first, second in combinations(choice.columns[:20], 2)
    )
    if timed:
        doubt = "it holds times. If they belong to a recording, put that beside it under the same name"
    elif has_a_class_per_row(column.texts) or (column.words > _MOST_LABEL_WORDS and not column.repeats):
        doubt = f"column {column.name} differs in nearly every row"
    elif not column.repeats and (not choice.is_named_as_table or column.role is not None):
        doubt = f"no value of column {column.name} comes twice"
    elif len(set(column.texts)) == 1 and not choice.is_named_as_table:
        doubt = f"column {column.name} is the same in every row"
    else:
        return
    raise DataError(
        f"{choice.source} names no recordings that are there, and does not look like texts with labels: {doubt}. "
        f"{choice.listed()} Name the recordings with --audio-column and --audio-root, or the labels with "
        f"--label-column. {STEER_WITH_IT}"
    )


def _label_by_content(choice: Choice, free: list[Column]) -> None:
    free = [column for column in free if not column.has_fractions]
    if len(free) > 1 and choice.request.need_target:
        raise choice.unclear("label", "the label", free)
    if len(free) == 1 and choice.request.need_target and not choice.in_memory:
        _refuse_unless_classes(choice, free[0])
    choice.take("label", free if len(free) == 1 else [])
    if "label" not in choice.roles and choice.request.need_target:
        if choice.request.modality:
            raise choice.missing("label", "of labels")
        if len(choice.columns) == 1 and not choice.in_memory:
            raise DataError(
                f"{choice.source} holds text, and no recordings or labels. {STEER_WITH_IT} "
                "If its lines have several columns, name their separator with --delimiter."
            )
        hint = f" For speech, name the recordings with --audio-column. {STEER_WITH_IT}"
        raise choice.missing("label", "of labels or audio", hint)
