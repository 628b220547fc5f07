"""A decoder's tokenizer as a table of pieces."""

from eartune.decoding.spelling import Spelling
from eartune.families.encoder_decoder.tokens import Tokens

# What transformers' `clean_up_tokenization_spaces` closes up, in its order.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def spelling_of(tokens: Tokens, size: int) -> Spelling:
    tokenizer = tokens.tokenizer
    names = [
        None if id in tokens.special else tokenizer.convert_ids_to_tokens(id) for id in range(tokens.size)
    ]

    def untidied(ids: list[int]) -> str:
        return tokenizer.decode([id for id in ids if names[id]], clean_up_tokenization_spaces=False)

    # Versions of transformers differ in which tokenizers obey their setting, so it is tried out.
    apart = tokens.spell("a ' b .")
    tidies = tokens.text(apart) != " ".join(untidied(apart).split())
    return Spelling.observe(
        untidied,
        names + [None] * (size - len(names)),
        replacements=[(spaced, spaced.strip()) for spaced in _SPACED if tidies],
        single_spaces=True,
    )
