"""CTC's best path."""


def best_path(best: list[int], blank: int) -> list[tuple[int, int, int]]:
    """From each frame's best token, each token that is said with its first frame and the one after its last.

    TorchScript compiles this into exports.
    """
    path: list[tuple[int, int, int]] = []
    start = 0
    for end in range(1, len(best) + 1):
        if end == len(best) or best[end] != best[start]:
            if best[start] != blank:
                path.append((best[start], start, end))
            start = end
    return path
