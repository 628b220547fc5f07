import tracemalloc

import numpy as np
from support.scores import heard
from support.speech import babble

from eartune.audio.clip import ArrayClip
from eartune.data.example import Example
from eartune.families.predictor import Traits
from eartune.inference.assess import assess
from eartune.jobs.reporting import analyse, write_report
from eartune.options import DecodeOptions
from eartune.report.analysis import Report
from eartune.scoring.intervals import Tally, rate_interval


class Parrot:
    on_gpu = False
    traits = Traits("parrot", "speech")

    def predict(self, inputs, options):
        return [heard("a hat") for _ in inputs]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_row_costs_its_text_and_none_of_its_audio(tmp_path):
    clip = ArrayClip(babble(3, rate=8_000), 8_000)  # resampled, so each row gets 192 kB of its own

    def evaluate(rows):
        examples = [Example(text="a cat", audio=clip, seconds=3.0) for _ in range(rows)]
        analysis = analyse("rows", assess(Parrot(), examples, DecodeOptions()), None)
        write_report(tmp_path, Report("parrot", None, [analysis]))

    few, many = peak_bytes(lambda: evaluate(300)), peak_bytes(lambda: evaluate(900))
    assert (many - few) / 600 < 20_000


def test_resampling_holds_no_table_of_all_draws():
    rng = np.random.default_rng(0)
    tally = Tally.of(rng.poisson(2, 100_000), rng.integers(3, 16, 100_000), [None] * 100_000)
    assert peak_bytes(lambda: rate_interval(tally)) < 100 * 100_000
