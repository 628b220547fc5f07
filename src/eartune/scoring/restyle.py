"""Giving a transcript the case and punctuation that a model wrote for the same audio. Its words stay."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from rapidfuzz.distance import Levenshtein

from eartune.scoring.normalize import basic, has_dotted_i
from eartune.scoring.style import Aspect, Written, is_sentence_mark, split_words

_SENTENCE_ENDS = frozenset(".?!。？！؟։।۔…")
LIKENESS = 0.5  # from which a misheard word is taken for another spelling of the same name or noun


def usual_spellings(hypotheses: Iterable[str]) -> dict[str, str]:
    """How the model mostly writes each word inside a sentence, by the word's normalised form."""
    seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for words, gaps in map(split_words, hypotheses):
        for place, word in enumerate(words):
            if not _begins_sentence(gaps, place):
                seen[basic(word)][word] += 1
    return {key: counts.most_common(1)[0][0] for key, counts in seen.items()}


def restyle(
    text: str,
    hypothesis: str,
    aspects: Collection[Aspect],
    language: str | None = None,
    spellings: Mapping[str, str] | None = None,
) -> str:
    own, heard = split_words(text.strip()), split_words(hypothesis.strip())
    if not own.words:
        return text
    keys = [[basic(word, language) for word in side.words] for side in (own, heard)]
    partners: dict[int, int] = {}  # the heard word in each word's place
    places = {0: 0, len(own.words): len(heard.words)}  # the heard gap for each gap that is sure to have one
    for step in Levenshtein.opcodes(*keys):
        if step.tag in ("equal", "replace"):
            partners.update(
                zip(range(step.src_start, step.src_end), range(step.dest_start, step.dest_end), strict=True)
            )
        if step.tag == "equal":
            shift = step.dest_start - step.src_start
            places = {place: place + shift for place in range(step.src_start, step.src_end + 1)} | places

    words, gaps = own
    if "punctuation" in aspects:
        # A mark that the model put at an end of its text belongs at no other place.
        inner = range(1, len(heard.words))
        theirs = {
            place: heard.gaps[other]
            for place, other in places.items()
            if other in inner or (heard.words and place in (0, len(words)))
        }
        gaps = [
            _punctuated(left, gap, right, theirs.get(place, ""))
            for place, (left, gap, right) in enumerate(zip(["", *words], gaps, [*words, ""], strict=True))
        ]
    if "case" in aspects:
        words = [
            _cased(word, _begins_sentence(gaps, place), heard, partners.get(place), language, spellings or {})
            for place, word in enumerate(words)
        ]
    styled = "".join(gap + word for gap, word in zip(gaps, [*words, ""], strict=True)).strip()
    if basic(styled, language) == basic(text, language):
        return styled
    plain = _lower(text, language) if "case" in aspects and text.isupper() else text
    return plain if basic(plain, language) == basic(text, language) else text


def _begins_sentence(gaps: list[str], place: int) -> bool:
    is_inner_dot = gaps[place] == "."  # u.s., example.com
    return place == 0 or not (is_inner_dot or _SENTENCE_ENDS.isdisjoint(gaps[place]))


def _punctuated(left: str, own: str, right: str, heard: str) -> str:
    """The gap between two words, with the model's marks where they neither join nor part the words."""
    if own.endswith(".") and right[:1].isdigit():
        return own  # .5
    marked = _marked(own, heard)
    for gap in (marked, "".join(marked.split())):
        if gap == own or basic(left + gap + right) == basic(left + own + right):
            return gap
    return own


def _marked(own: str, heard: str) -> str:
    if not all(character.isspace() or is_sentence_mark(character) for character in own):
        return own  # a hyphen, a quote or a marker's bracket, which is the user's
    marks = "".join(character for character in heard if character.isspace() or is_sentence_mark(character))
    marks = re.sub(" +", " ", marks)
    if not marks.strip():
        return own if own.isspace() or not own else " " * any(map(str.isspace, own))
    if any(map(str.isspace, own)):
        return marks if any(map(str.isspace, marks)) else f"{marks} "
    return marks


def _cased(
    word: str,
    begins: bool,
    heard: Written,
    partner: int | None,
    language: str | None,
    spellings: Mapping[str, str],
) -> str:
    lower = _lower(word, language)
    model = spellings.get(basic(word), lower)
    if partner is not None:
        other = heard.words[partner]
        likeness = Levenshtein.normalized_similarity(lower, _lower(other, language))
        is_telling = begins or not _begins_sentence(heard.gaps, partner) or other[1:] != other[1:].lower()
        if is_telling and (likeness == 1 or (likeness >= LIKENESS and basic(word) not in spellings)):
            model = other
            if likeness == 1:
                begins = begins and not _begins_sentence(heard.gaps, partner)
    if _lower(model, language) != lower:
        model = _capitalised(lower, language) if model[0].isupper() else lower
    writes_capitals = any(each != each.lower() for each in heard.words)
    return _capitalised(model, language) if begins and writes_capitals else model


def _lower(word: str, language: str | None) -> str:
    return (word.replace("I", "ı") if has_dotted_i(language) else word).replace("İ", "i").lower()


def _capitalised(word: str, language: str | None) -> str:
    first = "İ" if word[0] == "i" and has_dotted_i(language) else word[0].title()
    return first + word[1:] if len(first) == 1 else word
