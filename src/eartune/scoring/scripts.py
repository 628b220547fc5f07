"""Ranges of Unicode, for use inside a regular expression's character class, and tables of its characters."""

from collections.abc import Callable

# Thai and Lao, Myanmar, Khmer, then kana and Han: scripts that put no spaces between words.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)


class Translation(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, number: int) -> str:
        self[number] = self._translate(chr(number))
        return self[number]
