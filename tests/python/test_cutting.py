"""How a call is cut into pieces."""

import numpy as np
import pytest

from warpstring._call import Call
from warpstring._rows import Rows


@pytest.mark.parametrize("seed", range(30))
def test_pieces_are_nearly_full_and_never_too_heavy(seed):
    random = np.random.default_rng(seed)
    runs = [
        random.integers(0, random.choice([1, 3, 50, 5000]), random.choice([1, 10, 2000]))
        for _ in range(6)
    ]
    lengths = np.concatenate(runs)
    offsets = np.append(0, np.cumsum(lengths))
    rows = Rows([(offsets, np.zeros(offsets[-1], np.uint8))])
    call = Call("Hash", {"input": rows}, row_weight=seed % 3 * 4)
    weights = lengths + call.row_weight
    most = int(random.choice([1, 63, 1000, 100_000]))

    rest = call.rows
    while rest:
        piece, after = call.cut(rest, most)
        assert piece and (piece.start, piece.stop) == (rest.start, after.start)
        assert after.stop == len(lengths)
        weight = weights[piece.start : piece.stop].sum()
        assert weight <= most or len(piece) == 1
        assert not after or weight + weights[after.start] > most * 31 / 32
        rest = after
