import gc
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test processes run side by side, and tiny models gain nothing from more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# Each full collection walks the million objects of torch and transformers, and by default they come often.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    # The other tests compare to the last bit, as only a CPU in float32 allows.
    if config.getoption("markexpr") != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_finish():
    gc.freeze()  # what has been imported stays, so no collection need look at it


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EARTUNE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("EARTUNE_CORPORA")
    if not folder:
        pytest.skip("EARTUNE_CORPORA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny(save_whisper, mels=128)` is the folder that the builder fills, made once. Do not change it."""
    made = {}

    def folder(builder, **keywords):
        key = (builder, repr(sorted(keywords.items())))
        if key not in made:
            place = tmp_path_factory.mktemp(builder.__name__)
            builder(place, **keywords)
            made[key] = place
        return made[key]

    return folder


@pytest.fixture(scope="session")
def shelf(tiny, tmp_path_factory):
    from support.exports import Shelf

    return Shelf(tiny, tmp_path_factory.mktemp("exports"))


@pytest.fixture
def brief_long_trial():
    """For tests that export, and are not about long recordings."""
    from support.exports import long_trial_of

    with long_trial_of(4):
        yield


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def json_lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Run `eartune ...` in this process, which spares importing torch again."""
    from eartune.cli.main import run

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call
