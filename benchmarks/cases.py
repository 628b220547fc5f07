"""What is compared with what. A new comparison is one entry in CASES."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from benchmarks import decoding_peers, eartune_sides, serving, trainer_recipes
from benchmarks.job import Job

Side = Callable[[Job], dict[str, Any]]
SERVE = partial(serving.measure, serve=serving.eartune_server)


@dataclass(frozen=True)
class Peer:
    title: str
    target: float  # how many times as fast eartune should be
    modes: dict[str, Side]  # the fastest stands for the peer
    memory_target: float | None = None  # the largest share of the peer's memory that eartune should take


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    model: str  # a role, which `Materials.model` fills
    corpus: str
    batches: (
        float  # in one pass on a CPU; sized so that three rounds of all cases take two cores about an hour
    )
    gpu_batches: int
    eartune: Side
    peers: tuple[Peer, ...]
    batch_size: int = 8
    epochs: int = 1
    decoder: str | None = None
    frozen: bool = False
    peer_model: str | None = None  # a role, where the peer runs the same weights in another format
    lower_case: bool = False  # of the transcripts, for a vocabulary that spells capitals letter by letter
    opt_in: bool = False  # runs only when it is named

    @property
    def trains(self) -> bool:
        return self.eartune not in (eartune_sides.decode, SERVE)

    @property
    def sides(self) -> dict[str, Side]:
        return {"eartune": self.eartune} | {
            name: side for peer in self.peers for name, side in peer.modes.items()
        }


def trainer(
    title: str, target: float, recipe: Any, grouped: bool = False, memory: float | None = None
) -> Peer:
    side = partial(trainer_recipes.train, make=recipe, grouped=grouped)
    return Peer(f"Trainer, {title}", target, {"grouped" if grouped else "trainer": side}, memory)


def faster_whisper(**options: bool) -> Side:
    return partial(decoding_peers.decode, make=decoding_peers.faster_whisper, **options)


def whisper_training(corpus: str, batches: int, target: float) -> Case:
    return Case(
        f"whisper-{corpus}",
        f"Whisper training, `{corpus}`",
        model="whisper",
        corpus=corpus,
        batches=batches,
        gpu_batches=80,
        eartune=partial(eartune_sides.train, language="en"),
        peers=(trainer("30 s padding", target, trainer_recipes.whisper, memory=0.5),),
    )


def whisper_decoding(name: str, size: str, clips: int, target: float, opt_in: bool = False) -> Case:
    pipeline = partial(decoding_peers.decode, make=decoding_peers.transformers_pipeline)
    return Case(
        name,
        f"untuned whisper-{size}, `accented` test clips, PyTorch",
        model=f"openai/whisper-{size}",
        corpus="accented",
        batches=clips / 8,
        gpu_batches=18,
        eartune=eartune_sides.decode,
        peers=(Peer("transformers pipeline, batched, greedy", target, {"pipeline": pipeline}),),
        opt_in=opt_in,
    )


def transducer_training(corpus: str, batches: int, batch_size: int) -> Case:
    return Case(
        f"tdt-{corpus}",
        f"Parakeet TDT training, `{corpus}`",
        model="parakeet",
        corpus=corpus,
        batches=batches,
        batch_size=batch_size,
        gpu_batches=40,
        eartune=partial(eartune_sides.train, style="learn"),
        peers=(trainer("random batches", 1.5, trainer_recipes.transducer),),
        lower_case=True,
        opt_in=True,
    )


def parakeet_decoding(
    name: str, title: str, model: str, target: float, peer_model: str | None = None
) -> Case:
    stock = partial(decoding_peers.decode, make=decoding_peers.transformers_parakeet)
    return Case(
        name,
        f"untuned Parakeet {title}, `accented` test clips",
        model=model,
        peer_model=peer_model,
        corpus="accented",
        batches=5,
        gpu_batches=18,
        eartune=eartune_sides.decode,
        peers=(Peer("transformers, batches of like length, greedy", target, {"generate": stock}),),
        opt_in=True,
    )


def whisper_serving(name: str, title: str, model: str, opt_in: bool = False) -> Case:
    endpoint = partial(serving.measure, serve=serving.faster_whisper_server)
    modes = {"in turn": endpoint, "side by side": partial(endpoint, side_by_side=True)}
    return Case(
        name,
        f"serving whisper-tiny to eight clients, `accented` test clips, {title}",
        model=model,
        peer_model="whisper as ctranslate2",
        corpus="accented",
        batches=6,
        gpu_batches=18,
        eartune=SERVE,
        peers=(
            Peer("`evaluate` on the same model", 0.8, {"evaluate": eartune_sides.decode}),
            Peer("faster-whisper int8 behind a plain endpoint, the better of two modes", 4, modes),
        ),
        opt_in=opt_in,
    )


CASES = (
    whisper_training("accented", batches=8, target=7),
    whisper_training("digits", batches=10, target=15),
    whisper_training("audiobooks", batches=2, target=2.5),
    whisper_training("short", batches=8, target=10),
    replace(
        whisper_training("accented", batches=1, target=4),
        name="whisper-turbo",
        title="whisper-large-v3-turbo training, `accented`",
        model="turbo",
        opt_in=True,
    ),
    Case(
        "ctc",
        "CTC training, `accented`",
        model="wav2vec2",
        corpus="accented",
        batches=4,
        gpu_batches=80,
        eartune=eartune_sides.train,
        peers=(
            trainer("random batches", 1.9, trainer_recipes.ctc),
            trainer("grouped by length", 1.15, trainer_recipes.ctc, grouped=True),
        ),
    ),
    Case(
        "encoder-decoder",
        "encoder-decoder, frozen encoder, five epochs, `accented`",
        model="wav2vec2",
        decoder="bert",
        frozen=True,
        epochs=5,
        corpus="accented",
        batches=1,
        gpu_batches=24,
        eartune=eartune_sides.train,
        peers=(trainer("the same parameters frozen", 2, trainer_recipes.encoder_decoder),),
    ),
    Case(
        "classifier",
        "classifier training, `intents`",
        model="classifier",
        corpus="intents",
        batch_size=16,
        batches=10,
        gpu_batches=150,
        eartune=eartune_sides.train,
        peers=(trainer("padded per batch", 1.4, trainer_recipes.classifier),),
    ),
    Case(
        "frozen-classifier",
        "classifier, frozen base, five epochs, `intents`",
        model="classifier",
        frozen=True,
        epochs=5,
        corpus="intents",
        batch_size=16,
        batches=8,
        gpu_batches=80,
        eartune=eartune_sides.train,
        peers=(trainer("the same parameters frozen", 4, trainer_recipes.classifier),),
    ),
    whisper_decoding("decode", "tiny", clips=64, target=6),
    whisper_decoding("decode-small", "small", clips=40, target=5),
    whisper_decoding("decode-turbo", "large-v3-turbo", clips=20, target=5, opt_in=True),
    transducer_training("accented", batches=4, batch_size=8),
    transducer_training("audiobooks", batches=2, batch_size=4),
    parakeet_decoding("decode-tdt", "TDT, PyTorch", "parakeet", 1.3),
    parakeet_decoding("decode-tdt-int8", "TDT, ONNX int8", "parakeet as onnx", 2, "parakeet"),
    parakeet_decoding("decode-parakeet-ctc", "CTC, PyTorch", "nvidia/parakeet-ctc-0.6b", 1.3),
    Case(
        "decode-export",
        "untuned whisper-tiny, the same clips, ONNX int8",
        model="whisper as onnx",
        peer_model="whisper as ctranslate2",
        corpus="accented",
        batches=8,
        gpu_batches=18,
        eartune=eartune_sides.decode,
        peers=(Peer("faster-whisper, int8, greedy", 8, {"faster-whisper": faster_whisper()}),),
    ),
    Case(
        "long",
        "untuned whisper-tiny, `long/chapter`, ONNX int8",
        model="whisper as onnx",
        peer_model="whisper as ctranslate2",
        corpus="long",
        batches=1,
        gpu_batches=1,
        eartune=eartune_sides.decode,
        peers=(
            Peer(
                "faster-whisper, the better of its two modes",
                1.3,
                {"sequential": faster_whisper(timestamps=True), "batched": faster_whisper(batched=True)},
            ),
        ),
    ),
    whisper_serving("serve", "ONNX int8", "whisper as onnx"),
    whisper_serving("serve-torch", "PyTorch", "whisper", opt_in=True),
)
