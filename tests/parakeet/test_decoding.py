"""Parakeet's transcripts beside transformers', and the transducer's search beside a count of every text."""

import collections
import itertools
import math

import pytest
import torch
from support.ctc import inputs
from support.parakeet import save_parakeet, stock, stock_texts
from support.speech import babble

import eartune
from eartune.decoding.transducer import TransducerRules, search
from eartune.decoding.words import Emission, words_of
from eartune.families.registry import load_family
from eartune.options import DecodeOptions, LoadOptions

CLIPS = inputs((2.7, 0.02, 1.45, 0.52, 1.283))
every_head = pytest.mark.parametrize("head", ["ctc", "rnnt", "tdt"])


@every_head
def test_transcripts_are_those_of_transformers_alone_and_in_a_batch(tiny, head):
    folder = tiny(save_parakeet, head=head)
    family = load_family(folder, LoadOptions())
    expected = [stock_texts(folder, [clip.samples])[0] for clip in CLIPS]
    assert len(set(expected)) > 3
    assert [row.text for row in family.predict(CLIPS, DecodeOptions())] == expected
    assert [family.predict([clip], DecodeOptions())[0].text for clip in CLIPS] == expected


def test_a_word_starts_where_transformers_times_its_first_token(tiny, tmp_path):
    folder, clip = tmp_path, CLIPS[0]
    model, processor = stock(tiny(save_parakeet))
    starting = [
        number for token, number in processor.tokenizer.get_vocab().items() if token[:-1].startswith("▁")
    ]
    model.joint.head.bias.data[starting] += 3
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    found = model.generate(**processor(clip.samples, sampling_rate=16_000))
    _, (tokens,) = processor.decode(found.sequences, durations=found.durations)
    starts = [token["start"] for token in tokens[1:] if token["token"][0] == " " and token["token"].strip()]
    (ours,) = load_family(folder, LoadOptions()).predict([clip], DecodeOptions(words=True))
    assert starts and {round(start, 3) for start in starts} <= {word.start for word in ours.words}
    assert all(word.start <= word.end <= later.start for word, later in itertools.pairwise(ours.words))
    assert all(0 < word.confidence <= 1 for word in ours.words)


def test_a_late_full_stop_neither_stretches_its_word_nor_casts_doubt_on_it():
    pieces = ["", " go", "ne", ".", " ", "7"]
    emitted = [(1, 2, 3, -0.2), (2, 3, 5, -0.4), (3, 20, 21, -3.0), (4, 30, 31, -0.1), (5, 30, 32, 0.0)]
    first, second = words_of([Emission(*each) for each in emitted], pieces, 0.08)
    assert (first.word, first.start, first.end) == ("gone.", 0.16, 0.4)
    assert first.confidence == pytest.approx(math.exp(-0.3))
    assert (second.word, second.start, second.end) == ("7", 2.4, 2.56)


class Toy:
    """Two tokens and a blank. Its state is the tokens so far, as the digits of one number."""

    def __init__(self, seed, durations):
        self.table = torch.randn(40, 3 + len(durations), generator=torch.Generator().manual_seed(seed))
        self.table[:, 2] += 1
        self.rows = []

    def advance(self, tokens, states):
        states = (3 * states + tokens[:, None] + 1) % 101
        return states, states

    def join(self, frames, predictions):
        self.rows.append(len(frames))
        return self.table[(7 * frames + predictions)[:, 0].long() % 40]

    def chances(self, frames, durations, most):
        """Of every text, by following every way through the frames."""
        found = collections.Counter()

        def follow(frame, symbols, text, state, chance):
            if frame >= len(frames):
                found[text] += chance
                return
            logits = self.join(frames[frame : frame + 1], state)[0]
            waits = list(zip(durations, logits[3:].softmax(0).tolist(), strict=True)) or [(0, 1.0)]
            for (token, own), (wait, other) in itertools.product(
                enumerate(logits[:3].softmax(0).tolist()), waits
            ):
                after = (
                    (text, state)
                    if token == 2
                    else ((*text, token), self.advance(torch.tensor([token]), state)[1])
                )
                stays = token != 2 and not wait and symbols + 1 < most
                follow(
                    *((frame, symbols + 1) if stays else (frame + max(1, wait), 0)),
                    *after,
                    chance * own * other,
                )

        follow(0, 0, (), self.advance(torch.tensor([2]), torch.zeros(1, 1))[1], 1.0)
        return found


@pytest.mark.parametrize("durations", [[], [0, 2]])
def test_a_wide_beam_finds_the_likeliest_text_where_the_greedy_search_may_not(durations):
    rules, frames = TransducerRules(2, durations, 2, 1, 1280), torch.arange(3.0)[:, None]
    right = collections.Counter()
    for seed in range(10):
        toy = Toy(seed, durations)
        ((best, _),) = toy.chances(frames, durations, 2).most_common(1)
        for beams in (1, 64):
            right[beams] += tuple(each.token for each in search(toy, [frames], rules, beams)[0]) == best
    assert right[1] < right[64] == 10


def test_a_clip_that_has_ended_takes_no_more_steps():
    rules, clips = TransducerRules(2, [], 4, 1, 1280), [torch.arange(float(n))[:, None] for n in (40, 2, 3)]
    together, apart = Toy(0, []), Toy(0, [])
    assert search(together, clips, rules) == [search(apart, [clip], rules)[0] for clip in clips]
    assert sum(together.rows) == sum(apart.rows) < 2 * len(together.rows)


@pytest.mark.parametrize("durations", [[], [0, 1]])
@pytest.mark.parametrize("fault", ["never blank", "not a number"])
def test_the_search_always_ends(durations, fault):
    toy = Toy(0, durations)
    toy.table[:] = (
        torch.tensor([50.0, 0, 0, 50, 0][: 3 + len(durations)]) if fault == "never blank" else math.nan
    )
    for beams in (1, 3):
        (found,) = search(toy, [torch.zeros(5, 1)], TransducerRules(2, durations, 4, 1, 1280), beams)
        assert len(found) == (20 if fault == "never blank" else 0)


@pytest.mark.parametrize("head", ["rnnt", "tdt"])
def test_beams_do_not_depend_on_the_batch(tiny, head):
    family, options = load_family(tiny(save_parakeet, head=head), LoadOptions()), DecodeOptions(beams=3)
    together = [row.text for row in family.predict(CLIPS[1:], options)]
    assert together == [family.predict([clip], options)[0].text for clip in CLIPS[1:]]
    assert together != [row.text for row in family.predict(CLIPS[1:], DecodeOptions())]


def test_it_is_not_asked_to_translate(tiny):
    with pytest.raises(eartune.OptionError, match="task"):
        eartune.transcribe(tiny(save_parakeet), (babble(1), 16_000), task="translate")


@pytest.mark.parametrize("name", ["parakeet.nemo", "not-there.nemo", "."])
def test_a_nemo_archive_is_met_with_what_to_use(cli, tmp_path, name):
    (tmp_path / "parakeet.nemo").write_bytes(b"a tar file")
    outcome = cli("transcribe", tmp_path / name, tmp_path / "clip.wav")
    assert outcome.code == 2
    assert "NeMo archive" in outcome.err and "parakeet-tdt-0.6b-v3" in outcome.err
