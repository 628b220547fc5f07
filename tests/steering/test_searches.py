"""Each search with hotwords or an n-gram model, on scores whose best text is known."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch

from eartune.decoding import transducer
from eartune.decoding.ctc import best_path
from eartune.decoding.fusion import Fusion, words_in
from eartune.decoding.hotwords import Bias, Preference, Spotter
from eartune.decoding.ngrams.smoothing import estimate
from eartune.decoding.prefix_search import PrefixSearch
from eartune.decoding.search import CachedStepper, search
from eartune.options import DecodeOptions, Hotword

PREFERENCE = Preference(per_letter=1.5, toll=0.65, slack=3.0)


def bias_of(pieces, *entries):
    hotwords = [Hotword(*entry) if isinstance(entry, tuple) else Hotword(entry) for entry in entries]
    return Bias(Spotter(hotwords, None, PREFERENCE), pieces.__getitem__) if entries else None


class Heard:
    """Slots of speech, each with the chances of its pieces, as all three kinds of model. Piece 0 is nothing."""

    def __init__(self, *slots):
        slots = [slot if isinstance(slot, dict) else {slot: 1.0} for slot in slots]
        names = list(dict.fromkeys(["", *(piece for slot in slots for piece in slot)]))
        self.pieces = [name if isinstance(name, bytes) else name.encode() for name in names]
        chances = [[slot.get(name, 1e-12) for name in names] for slot in [*slots, *[{"": 1.0}] * 3]]
        self.scores, self.steps = torch.tensor(chances).log().log_softmax(1), 0

    def text(self, tokens):
        return b"".join(self.pieces[token] for token in tokens).decode().strip()

    def step(self, tokens):
        self.steps += 1
        return self.scores[self.steps - 1].repeat(len(tokens), 1)

    def keep(self, rows):
        pass

    def advance(self, tokens, states):
        return states, states

    def join(self, frames, predictions):
        return frames

    def by_decoder(self, *entries, beams=1):
        self.steps = 0
        (found,) = search(
            self, [[0]], 0, [50], DecodeOptions(beams=beams), bias=bias_of(self.pieces, *entries)
        )
        return self.text(found.tokens)

    def by_transducer(self, *entries, beams=1):
        rules = transducer.TransducerRules(0, [], 1, 1, 1)
        (found,) = transducer.search(self, [self.scores], rules, beams, bias_of(self.pieces, *entries))
        return self.text(emission.token for emission in found)

    def by_ctc(self, *entries, beams=1, fusion=None):
        pieces = [piece.decode("latin-1") for piece in self.pieces]
        frames = PrefixSearch(pieces, 0, fusion, bias_of(self.pieces, *entries), beams)(self.scores.numpy())
        return self.text(token for token, _, _ in best_path(frames, 0))


@pytest.fixture(params=itertools.product((Heard.by_decoder, Heard.by_transducer, Heard.by_ctc), (1, 3)))
def decode(request):
    method, beams = request.param
    return lambda heard, *entries: method(heard, *entries, beams=beams)


def test_a_listed_word_wins_only_when_it_is_whole(decode):
    heard = Heard(" take", {" run": 0.8, " Ram": 0.2}, {"ap": 0.8, "ip": 0.2}, "ril", " now")
    assert decode(heard) == "take runapril now"
    assert decode(heard, "RAMIPRIL") == decode(heard, "take ramipril") == "take Ramipril now"
    # Begun and never finished, ending inside a word, beginning inside one, and after another word.
    for entry in ("ramipex", "ramip", "ipril", "give ramipril"):
        assert decode(heard, entry) == "take runapril now"


def test_the_last_word_counts_and_so_does_a_possessive(decode):
    doubt = {" Mar": 0.7, " Mer": 0.3}
    assert decode(Heard(doubt, "edith"), "Meredith") == "Meredith"
    assert decode(Heard(doubt, "edith", "'s", " hat"), "Meredith") == "Meredith's hat"


def test_a_weight_overcomes_more_doubt(decode):
    heard = Heard(" an", {" apple": 0.999, " ample": 0.001}, " pie")
    assert decode(heard, "ample") == "an apple pie"
    assert decode(heard, ("ample", 3.0)) == "an ample pie"


def test_the_heaviest_weight_does_not_overrule_clear_speech(decode):
    heard = Heard(" an", {" apple": 1.0, " ample": 1e-7}, " pie")
    assert decode(heard, ("ample", 5.0)) == "an apple pie"


def test_a_script_without_spaces_whose_characters_come_in_bytes(decode):
    right, wrong = "京".encode(), "经".encode()
    heard = Heard("我在", "北", {wrong[:2]: 0.7, right[:2]: 0.3}, {wrong[2:]: 0.6, right[2:]: 0.4}, "住")
    assert (decode(heard), decode(heard, "北京")) == ("我在北经住", "我在北京住")


def test_a_decoder_that_hears_nothing_writes_no_hotword():
    assert Heard({"": 0.6, " ramipril": 0.4}).by_decoder(("ramipril", 5.0)) == ""


def test_a_long_list_prefers_each_entry_less(decode):
    heard = Heard(" an", {" apple": 0.97, " ample": 0.03}, " pie")
    others = ["".join(letters) for letters in itertools.product("bcdfghjk", repeat=4)]
    assert (decode(heard, "ample"), decode(heard, "ample", *others)) == ("an ample pie", "an apple pie")


def test_a_short_entry_wins_only_a_close_call(decode):
    assert decode(Heard({" oh": 0.6, " O": 0.4}, " no"), "O") == "O no"
    assert decode(Heard({" oh": 0.8, " O": 0.2}, " no"), "O") == "oh no"


def test_chinese_matches_in_either_script(decode):
    assert decode(Heard({"中过": 0.7, "中國": 0.3}, "人"), "中国") == "中國人"


def test_a_decoder_is_not_paid_to_say_an_entry_again():
    heard = Heard(" ramipril", {" now": 0.6, " ramipril": 0.4})
    assert heard.by_decoder("ramipril") == "ramipril now"


def test_a_decoder_finishes_a_word_more_readily_than_a_phrase():
    def decoded(rest):
        return Heard(" in", " New", {" Jersey": 1.0, rest: 5e-5}, " now").by_decoder("New" + rest)

    assert (decoded(" Ark"), decoded("ark")) == ("in New Jersey now", "in Newark now")


def test_a_decoder_needs_more_evidence_in_a_script_of_short_tokens():
    def decoded(first, usual, rare):
        return Heard(first, {usual: 1.0, rare: 1e-4}).by_decoder(first + rare)

    assert (decoded(" d", "a", "o"), decoded(" д", "а", "о")) == ("do", "да")


def test_a_decoder_keeps_its_own_scores_for_confidences():
    heard = Heard({" Mar": 0.7, " Mer": 0.3}, "edith")
    (found,) = search(heard, [[0]], 0, [50], DecodeOptions(), bias=bias_of(heard.pieces, "Meredith"))
    assert found.log_probabilities == pytest.approx([math.log(0.3), 0.0], abs=1e-5)


def test_memory_follows_its_rows_as_they_branch_and_end():
    rng, clips = np.random.default_rng(0), list(range(4))
    stepper = CachedStepper(None, [torch.arange(4.0).reshape(4, 1, 1, 1)])
    for _ in range(200):
        rows = rng.permutation(len(clips)).tolist() + rng.integers(len(clips), size=rng.integers(12)).tolist()
        rows = rows[: max(4, len(rows) - rng.integers(14))]
        stepper.keep(torch.tensor(rows))
        clips = [clips[row] for row in rows]
        assert stepper.memory[0].flatten().tolist() == clips


def fusion_of(sentences, **weights):
    fusion = Fusion.of("text", estimate(map(words_in, sentences)))
    return Fusion(**vars(fusion) | weights)


@pytest.mark.parametrize("seed", range(8))
def test_prefix_search_finds_the_text_that_all_paths_together_prefer(seed):
    pieces = ["", "a", "b", " "]
    scores = torch.randn(6, 4, generator=torch.Generator().manual_seed(seed)).mul(1.5).log_softmax(1).numpy()
    fusion = fusion_of(["a b", "ab a", "b b a", "ab"], weight=0.7, word_bonus=1.0)
    chances = Counter()
    for path in itertools.product(range(4), repeat=6):
        text = "".join(pieces[token] for token, _ in itertools.groupby(path))
        chances[" ".join(text.split()) + " " * (text.endswith(" ") and not text.isspace())] += math.exp(
            scores[range(6), path].sum()
        )

    def score(text):
        context, gain = fusion.after(fusion.start, text)
        return math.log(chances[text]) + gain + fusion.at_end(context)

    frames = PrefixSearch(pieces, 0, fusion, None, 500)(scores)
    found = "".join(pieces[token] for token, _, _ in best_path(frames, 0))
    assert found == max(chances, key=score)


def test_fusion_scores_known_words_as_the_model_does():
    fusion = fusion_of(["We left the harbour.", "we left it", "the rain"], weight=0.7, word_bonus=2.0)
    context, total = fusion.start, 0.0
    for piece in ("WE", " LE", "FT,", " ", " THE R", "AIN"):
        context, gain = fusion.after(context, fusion.folded(piece))
        total += gain
    expected = -5 * math.log(fusion.model.perplexity([["we", "left", "the", "rain"]]))
    assert total + fusion.at_end(context) == pytest.approx(0.7 * expected + 2.0 * 4)


def test_context_chooses_between_words_that_sound_alike_and_a_clear_new_word_stays():
    fusion = fusion_of(["over there now", "in their house"] * 5)
    doubt = {" THERE": 0.5, " THEIR": 0.5}
    assert Heard(" OVER", doubt).by_ctc(beams=8, fusion=fusion) == "OVER THERE"
    assert Heard(" IN", doubt, " HOUSE").by_ctc(beams=8, fusion=fusion) == "IN THEIR HOUSE"
    assert Heard(" IN", " ZUG").by_ctc(beams=8, fusion=fusion) == "IN ZUG"


def test_a_closed_vocabulary_overrules_more_than_an_open_one():
    model = estimate([["four"], ["five"]] * 50)
    heard = Heard({" BY": 1.0, " FIVE": 1e-6})
    assert heard.by_ctc(beams=8, fusion=Fusion.of("digits", model, new_words=0.005)) == "FIVE"
    assert heard.by_ctc(beams=8, fusion=Fusion.of("prose", model, new_words=0.2)) == "BY"


def test_the_n_gram_model_does_not_outvote_a_hotword_that_it_lacks():
    fusion, heard = (
        fusion_of(["in the house", "in a box"]),
        Heard(" IN", " THE", {" HOUSE": 0.3, " HAUSE": 0.7}),
    )
    assert heard.by_ctc(beams=8, fusion=fusion) == "IN THE HOUSE"
    assert heard.by_ctc("Hause", beams=8, fusion=fusion) == "IN THE HAUSE"


def test_a_script_without_spaces_is_modelled_by_character():
    fusion = fusion_of(["我在北京住。"] * 3)
    heard = Heard("在", "北", {"经": 0.6, "京": 0.4})
    frames = PrefixSearch([piece.decode() for piece in heard.pieces], 0, fusion, None)(heard.scores.numpy())
    assert fusion.by_character and heard.text(frames) == "在北京"
