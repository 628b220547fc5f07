"""Saved results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import Any

Runs = list[dict[str, Any]]  # one side's figures, a dict for each round
TRAINABLE_TOLERANCE = 0.001


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])


def middle(runs: Runs, key: str) -> float:
    return median(run[key] for run in runs)


def pairings(cases: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], dict[str, Any], Runs, Runs]]:
    """Each case and peer, with eartune's runs and its fastest mode's, in the rounds that both ran."""
    for case in cases:
        for peer in case["peers"]:
            sides = [case["runs"][name] for name in ["eartune", *peer["modes"]]]
            if rounds := min(map(len, sides)):
                ours, *modes = (runs[:rounds] for runs in sides)
                yield case, peer, ours, min(modes, key=lambda runs: middle(runs, "seconds"))


def unequal_work(ours: dict[str, Any], theirs: dict[str, Any]) -> str | None:
    if "updates" not in ours:
        return None
    if ours["updates"] != theirs["updates"]:
        return f"{ours['updates']} updates against {theirs['updates']}"
    if abs(ours["trainable"] / theirs["trainable"] - 1) > TRAINABLE_TOLERANCE:
        return f"{ours['trainable']:,} trainable parameters against {theirs['trainable']:,}"
    return None


def speed_row(case: dict[str, Any], peer: dict[str, Any], ours: Runs, theirs: Runs) -> list[str]:
    ratio = middle(theirs, "seconds") / middle(ours, "seconds")
    by_round = [other["seconds"] / own["seconds"] for own, other in zip(ours, theirs, strict=True)]
    spread = f" ({min(by_round):.2f} to {max(by_round):.2f})" if len(by_round) > 1 else ""
    memory = middle(ours, "peak_bytes"), middle(theirs, "peak_bytes")

    verdict = f"{peer['target']:g}×: {'met' if ratio >= peer['target'] else '**missed**'}"
    if share := peer["memory_target"]:
        verdict += f"; {share:.0%} of the memory: {'met' if memory[0] <= share * memory[1] else '**missed**'}"
    if difference := unequal_work(ours[0], theirs[0]):
        verdict = f"**not comparable**: {difference}"
    return [
        case["title"],
        peer["title"],
        f"{middle(ours, 'seconds'):.1f} / {middle(theirs, 'seconds'):.1f}",
        f"**{ratio:.2f}×**{spread}",
        f"{memory[0] / 1e9:.2f} / {memory[1] / 1e9:.2f}",
        verdict,
    ]


def training_row(
    case: dict[str, Any], peer: dict[str, Any], ours: Runs, theirs: Runs, peak: float
) -> list[str]:
    reached = median(run["flops"] / run["seconds"] for run in ours) / peak
    warm = ""
    if ours[0]["warm_update_seconds"] and theirs[0]["warm_update_seconds"]:
        warm = " / ".join(f"{1000 * middle(runs, 'warm_update_seconds'):.0f}" for runs in (ours, theirs))
    return [
        case["title"],
        peer["title"],
        f"{case['rows']}, {ours[0]['updates']}",
        warm,
        f"{middle(ours, 'padding'):.0%} / {middle(theirs, 'padding'):.0%}",
        f"{reached:.1%} of {peak / 1e9:,.0f} GFLOP/s",
        f"{middle(ours, 'wait_share'):.1%}",
    ]


def decoding_row(case: dict[str, Any], peer: dict[str, Any], ours: Runs, theirs: Runs) -> list[str]:
    rates = f"{middle(ours, 'wer'):.1%} / {middle(theirs, 'wer'):.1%}"
    first = " / ".join(f"{middle(runs, 'first_call_seconds'):.1f}" for runs in (ours, theirs))
    return [case["title"], peer["title"], str(case["rows"]), rates, first]


def latency_rows(case: dict[str, Any], peer: dict[str, Any], ours: Runs, theirs: Runs) -> Iterator[list[str]]:
    for clients in theirs[0].get("latency", ()):
        sides = [[run["latency"][clients] for run in runs] for runs in (ours, theirs)]
        waits = (" / ".join(f"{1000 * middle(side, key):.0f}" for side in sides) for key in ("median", "p95"))
        yield [case["title"], peer["title"], clients, *waits]


def report(results: dict[str, Any]) -> str:
    pairs = list(pairings(results["cases"]))
    # One short measurement can catch a shared machine at half its speed, which would flatter that case.
    peak = max((run.get("matmul_rate", 0.0) for _, _, ours, _ in pairs for run in ours), default=0.0)
    training = ["rows, updates", "warm update, ms", "padding", "matrix rate reached", "wait for data"]
    tables = [
        (["seconds", "times as fast", "peak GB", "target"], [speed_row(*pair) for pair in pairs]),
        (training, [training_row(*pair, peak) for pair in pairs if pair[0]["trains"]]),
        (
            ["files", "WER", "untimed first call, s"],
            [decoding_row(*pair) for pair in pairs if not pair[0]["trains"]],
        ),
        (
            ["clients", "median latency, ms", "95th percentile, ms"],
            [row for pair in pairs for row in latency_rows(*pair)],
        ),
    ]
    machine = ", ".join(f"{name} {value}" for name, value in results["machine"].items())
    failures = [f"**{case['name']} failed**: {case['error']}" for case in results["cases"] if "error" in case]
    return "\n\n".join(
        [
            f"`{results['command']}` on {machine}. Figures are medians; a pair is eartune / peer.",
            *(markdown(["case", "peer", *header], rows) for header, rows in tables if rows),
            *failures,
        ]
    )
