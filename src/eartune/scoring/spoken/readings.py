"""Every way to read a numeral, a sign or an abbreviation aloud."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, lru_cache

from eartune.scoring.phrases import Phrase
from eartune.scoring.spoken.lattice import END, Node, either, say, say_any
from eartune.scoring.spoken.numbers import LONGEST, Numbers, numbers_of
from eartune.scoring.spoken.wording import DECIMAL_POINT, wording_of

LONGEST_TOKEN = 64  # characters; a longer one is only ever itself

_MONEY = re.compile(r"r\$|us\$|[$€£¥₹₽₩₺]")
_SIGN = f"({_MONEY.pattern}|%|)"
_NUMERAL = re.compile(rf"(-?){_SIGN}((?:\d+|(?<!\w)(?=\.))(?:[.,:/]\d+)+|\d+){_SIGN}")
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_TELEPHONE = re.compile(r"(?=.{11})\d{2,4}(\.\d{2,4}){2,}")  # longer than a date
# From 2 to 39. One letter alone is more often a word or an initial.
_ROMAN = {
    letters: 10 * tens + ones
    for tens in range(4)
    for ones, ending in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
    if len(letters := "x" * tens + ending) > 1
}
_TIME = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)")
_MONTH = re.compile("january|february|march|april|may|june|july|august|september|october|november|december")
_CYRILLIC_ENDING = re.compile("[а-я]{1,2}")  # of an ordinal, after a hyphen
_ENGLISH_PARTS = {"2": "half|halves", "4": "quarter|quarters"}
has_digit = re.compile(r"\d").search


@cache
def readable_words(code: str) -> frozenset[str]:
    """Those without a digit that may be said otherwise."""
    centuries = [f"{letters}e" for letters in _ROMAN] if code == "fr" else []
    return frozenset([*wording_of(code).signs, *_ROMAN, *centuries])


def readings_in(words: Sequence[str], code: str) -> Iterator[tuple[int, Node, int]]:
    """Other ways to say some of the words, each between the places where it starts and ends."""
    readable = readable_words(code)
    for start, word in enumerate(words):
        if len(word) <= LONGEST_TOKEN and (word in readable or has_digit(word)):
            for node, end in _readings_at(words, start, code):
                yield start, node, end


def _readings_at(words: Sequence[str], start: int, code: str) -> Iterator[tuple[Node, int]]:
    word = words[start]
    yield _reading(word, code), start + 1
    reader, following = _reader(code), words[start + 1] if start + 1 < len(words) else ""
    if not (numeral := _NUMERAL.match(word)):
        if number := _ROMAN.get(word.removesuffix("e")):
            yield reader.roman(number), start + 1
        elif _MONEY.fullmatch(word) and _NUMERAL.fullmatch(following[:LONGEST_TOKEN]):
            yield _reading(word + following, code), start + 2  # € 5
        return
    if ending := word[numeral.end() :]:
        if reader.is_english and ending in _SHORT_SCALES:
            yield reader.scaled(numeral, _SHORT_SCALES[ending]), start + 1
        return
    time = word.replace(".", ":")
    if following in reader.numbers.scales:
        yield reader.scaled(numeral, following), start + 2
    elif _TIME.fullmatch(time) and (following,) in reader.numbers.phrases(reader.numbers.wording.hours):
        yield _reading(time, code), start + 2  # 10:30 Uhr
    elif word == numeral[3] and following in reader.currencies:
        yield _reading(word + reader.currencies[following], code), start + 2  # 3,50 Euro
    elif _CYRILLIC_ENDING.fullmatch(following):
        yield reader.suffixed(word, following, END), start + 2
    elif (
        code == "en"
        and re.fullmatch(r"\d\d?", word)
        and any(map(_MONTH.fullmatch, words[max(start - 1, 0) : start + 2]))
    ):
        yield (
            either(reader.suffixed(word, ending, END, True) for ending in ("st", "nd", "rd", "th")),
            start + 1,
        )
    end = start + 1  # 1 000 000
    while re.fullmatch(r"\D*[1-9]\d{0,2}", word) and end < min(len(words), start + LONGEST // 3):
        if not re.fullmatch(r"\d{3}(,\d+)?\D?", words[end]):
            break
        end += 1
        yield _reading("".join(words[start:end]), code), end


@lru_cache(1 << 14)
def _reading(word: str, code: str) -> Node:
    reader, then, end = _reader(code), END, len(word)
    for numeral in reversed(list(_NUMERAL.finditer(word))):
        letters = word[numeral.end() : end]
        plain = reader.numeral(numeral, reader.letters(letters, then))
        then = either([plain, reader.suffixed(numeral[0], letters, then)]) if letters else plain
        end = numeral.start()
    return reader.letters(word[:end], then)


class _Reader:
    def __init__(self, numbers: Numbers) -> None:
        self.numbers, self.is_english = numbers, numbers.code == "en"
        self._groups = cache(self._group)
        self.currencies = {  # each sign, by itself and by its names
            phrase[0]: sign
            for sign in filter(_MONEY.fullmatch, numbers.wording.signs)
            for phrase in [(sign,), *numbers.signs(sign)]
            if len(phrase) == 1
        }

    def letters(self, letters: str, then: Node) -> Node:
        if not letters:
            return then
        # Turkish parts a numeral from its ending with an apostrophe, and a number word not.
        return say_any([(letters,), (letters.lstrip("'") or letters,), *self.numbers.signs(letters)], then)

    def roman(self, number: int) -> Node:
        """`World War II`, `Henry VIII`."""
        ordinal = either(self._phrase(phrase, END) for phrase in self.numbers.ordinals(number))
        named = [say(("the",), ordinal)] if self.is_english else []
        return either([self._whole(str(number), END), ordinal, *named])

    def numeral(self, numeral: re.Match[str], then: Node) -> Node:
        minus, before, digits, after = numeral.groups()
        node = self._amount(digits, before or after, self.letters(after, then) if before else then)
        return say_any(self.numbers.minus, node) if minus else node

    def scaled(self, numeral: re.Match[str], scale: str) -> Node:
        """`$1.5 million`, as a whole number or with its sign said last."""
        minus, sign, digits, after = numeral.groups()
        if minus or after or not (value := self._value(digits)):
            return Node()
        unit = self.letters(sign, END)
        whole = Decimal(value).scaleb(self.numbers.scales[scale])
        joined = [_reading(f"{sign}{whole:f}", self.numbers.code)] if whole == int(whole) else []
        return either([*joined, self._digits(digits, say((scale,), unit))])

    def suffixed(self, digits: str, ending: str, then: Node, as_written: bool = False) -> Node:
        """`3rd`, `1er`, `5-й`, `1990s`. `as_written` adds the numeral with that ending."""
        if not digits.isdecimal() or len(digits) > LONGEST:
            return Node()
        if ending == "°" and not self.numbers.wording.degree_is_ordinal:
            return Node()
        ending = ending.lstrip("'").translate(str.maketrans("º°ª", "ooa"))
        if self.is_english and ending == "s" and (decade := re.fullmatch(r"(\d\d)?(\d0)", digits)):
            tens = self.numbers.cardinals(int(decade[2]) or 100)[0][-1]
            node = say((re.sub("y$", "ie", tens) + "s",), then, True)
            return either([self._whole(decade[1], node) if decade[1] else node, say((digits + "s",), then)])
        fitting = [
            phrase for phrase in self.numbers.ordinals(int(digits)) if "".join(phrase).endswith(ending)
        ]
        written = [say((digits + ending,), then)] if fitting and as_written else []
        return either([*written, *(self._phrase(phrase, then) for phrase in fitting)])

    def _amount(self, digits: str, sign: str, then: Node) -> Node:
        if not sign:
            return self._digits(digits, then)
        # Some languages say the sign first, wherever they write it.
        ways = [
            self._digits(digits, self.letters(sign, then)),
            self.letters(sign, self._digits(digits, then)),
        ]
        if sign != "%" and (price := re.fullmatch(r"(\d+)(?:\.(\d\d))?", self._value(digits))):
            coins = self.numbers.phrases("cents|cent|pence|centimes|centavos|céntimos")
            cents, named = str(int(price[2] or 0)), say_any(coins, then)
            if int(cents):
                rest = say_any(
                    self.numbers.phrases("|and|und|et|con|e"), self._whole(cents, either([named, then]))
                )
            else:
                rest = then
            unit = say_any(self.numbers.signs(sign), rest)
            ways.append(self._whole(price[1], unit))
            if self.is_english and price[1] == "1":
                ways.append(say(("a",), unit))
            if price[1] == "0":
                ways.append(self._whole(cents, named))
            elif self.is_english and int(cents) and len(price[1]) < 3:
                ways.append(self._in_pairs(price[1], price[2], then))
        return either(ways)

    def _digits(self, digits: str, then: Node) -> Node:
        """With whatever stands between them."""
        if digits.isdecimal():
            return self._whole(digits, then)
        ways = [say((digits,), then)]
        if value := self._value(digits):
            whole, _, decimals = value.partition(".")
            if not decimals:
                return either([*ways, self._whole(whole, then)])
            wording, phrases = self.numbers.wording, self.numbers.phrases
            places = (
                phrases(wording.places[len(decimals) - 1]) if len(decimals) <= len(wording.places) else ()
            )
            fraction = [self._whole(decimals, then)]
            if places:
                fraction.append(self._whole(str(int(decimals)), say_any(places, then)))
            rest = say_any([*self.numbers.point, (".",)], either(fraction))
            ways += [self._whole(whole, rest), *([rest] if whole == "0" else [])]
            if decimals == "5" and wording.and_a_half:
                ways.append(self._whole(whole, say_any(phrases(wording.and_a_half), then)))
            if self.is_english and whole != "0" and len(whole) < 3 and len(decimals) == 2:
                ways.append(self._in_pairs(whole, decimals, then))
        elif time := _TIME.fullmatch(digits):
            ways.append(self._time(time[1], time[2], then))
        else:
            ways.append(self._parts(digits, then))
            if _TELEPHONE.fullmatch(digits):
                ways.append(say(tuple(digits.split(".")), then))
        return either(ways)

    def _value(self, digits: str) -> str:
        """Without the signs that group thousands, and with a point for its decimal sign. Empty for no number."""
        usual = "," if self.numbers.code in DECIMAL_POINT else "."
        for group, point in ((usual, "," if usual == "." else "."), ("," if usual == "." else ".", usual)):
            grouped = (
                rf"[1-9]\d{{0,2}}(?:(?:,\d\d)*\{group}\d{{3}})+"
                if group == ","
                else r"[1-9]\d{0,2}(?:\.\d{3})+"
            )
            if found := re.fullmatch(rf"({grouped}|\d*)(?:\{point}(\d+))?", digits):
                return (found[1].replace(group, "") or "0") + (f".{found[2]}" if found[2] else "")
        return ""

    def _in_pairs(self, first: str, second: str, then: Node) -> Node:
        """`five ninety-nine`, `ten oh five`."""
        return self._spelt(first, self._spelt(second, then))

    def _time(self, hour: str, minute: str, then: Node) -> Node:
        wording, phrases = self.numbers.wording, self.numbers.phrases
        hours, closing = phrases(wording.hours), say_any({(), *phrases(wording.minutes)}, then)
        rest = [say_any(hours, self._whole(minute, closing)), say((".", minute), then)]
        if minute == "00":
            rest.append(
                say_any([*hours, *phrases("o'clock|oclock|hundred" if self.is_english else "")], then)
            )
        elif minute[0] == "0":
            rest.append(say_any(filter(None, hours), self._whole(minute[1], closing)))
        return either(self._whole(each, either(rest)) for each in {hour, str(int(hour))})

    def _parts(self, digits: str, then: Node) -> Node:
        """A fraction, a date, a score or a version. Its numbers are not run together as digits."""
        *parts, last = re.split("([.,:/])", digits)
        node = self._spelt(last, then)
        for number, sign in reversed(list(zip(parts[::2], parts[1::2], strict=True))):
            between = {".": self.numbers.point, "/": self.numbers.phrases("slash|over|out of")}.get(sign, ())
            node = self._spelt(number, say_any([(), *between], node))
        if parts[1:] != ["/"] or len(last) > LONGEST:
            return node
        if not self.is_english:
            named = self._spelt(parts[0], say_any(self.numbers.ordinals(int(last)), then, True))
            return either([node, named, self._spelt(last, say(("分", "之"), self._spelt(parts[0], then)))])
        ordinal = " ".join(self.numbers.ordinals(int(last))[0])
        part = say_any(self.numbers.phrases(_ENGLISH_PARTS.get(last, f"{ordinal}|{ordinal}s")), then, True)
        one = [say_any([(), ("a",), ("and", "a")], part)] if parts[0] == "1" else []
        return either([node, self._spelt(parts[0], part), *one])

    def _whole(self, digits: str, then: Node) -> Node:
        return either([say((digits,), then), self._spelt(digits, then)])

    def _spelt(self, digits: str, then: Node) -> Node:
        ways = [self._grouped(digits, then)]
        if 0 < len(digits) <= LONGEST and digits[0] != "0":
            numbers, number = self.numbers, int(digits)
            phrases = list(numbers.cardinals(number) if number > 99 else ())
            if not numbers.wording.marks_ordinals:
                phrases += numbers.ordinals(number)
            if len(digits) == 4 and digits[1] != "0":
                phrases += self._in_hundreds(number)
            if numbers.wording.drops_last_scale and re.fullmatch("[1-9]{2}0{1,3}", digits):
                phrases += [phrase[:-1] for phrase in numbers.cardinals(number)]
            ways += [self._phrase(phrase, then) for phrase in phrases]
        return either(ways)

    def _in_hundreds(self, number: int) -> list[Phrase]:
        """`nineteen hundred and five`."""
        numbers, (hundreds, rest) = self.numbers, divmod(number, 100)
        joiner = ("and",) if self.is_english and rest else ()
        return [
            (*high, hundred[-1], *joiner, *low)
            for high in numbers.cardinals(hundreds)[:1]
            for hundred in numbers.cardinals(100)[:1]
            for low in (numbers.cardinals(rest) if rest else [()])
        ]

    def _phrase(self, phrase: Phrase, then: Node) -> Node:
        """With each word's variants, and `a hundred` or `hundred` for `one hundred`."""
        node = rest = then
        for word in reversed(phrase):
            variants, rest = self.numbers.variants(word), node
            node = say(variants[0], rest, True) if len(variants) == 1 else say_any(variants, rest, True)
        if phrase[1:] and phrase[:1] in self.numbers.cardinals(1) and phrase[1] in self.numbers.scales:
            return either([node, rest, *([say(("a",), rest, True)] if self.is_english else [])])
        return node

    def _grouped(self, digits: str, then: Node) -> Node:
        """In ones and twos, as a year, a room or a telephone number is read."""
        starting: dict[int, dict[str, Node]] = {len(digits): {"": then}}  # by place, and by the first group
        for place in reversed(range(len(digits))):
            starting[place] = {}
            for group in dict.fromkeys(digits[place : place + size] for size in (1, 2, 3)):
                if phrases := self._groups(group):
                    following = starting[place + len(group)].items()
                    rest = [
                        node for after, node in following if not _run_together(self.numbers, group, after)
                    ]
                    tail = rest[0] if len(rest) == 1 else either(rest)
                    if rest:
                        starting[place][group] = either(self._phrase(phrase, tail) for phrase in phrases)
        return either(starting[0].values())

    def _group(self, group: str) -> tuple[Phrase, ...]:
        phrases = self.numbers.cardinals(int(group)) if len(group) == 1 or "10" <= group[:2] == group else ()
        if self.is_english and group[1:] and len(set(group)) == 1:
            times = "double" if len(group) == 2 else "triple"
            phrases += tuple((times, *phrase) for phrase in self.numbers.cardinals(int(group[0])))
        return phrases


@cache
def _run_together(numbers: Numbers, group: str, following: str) -> bool:
    """Whether the two would be heard as another number: `twenty one` is no reading of 201."""
    return bool(following) and any(
        first + second in numbers.below_100
        for first in numbers.unspaced(int(group))
        for second in (numbers.unspaced(int(following)) if following[0] != "0" else ())
    )


@cache
def _reader(code: str) -> _Reader:
    return _Reader(numbers_of(code))
