"""dedup gives the command's answers."""

import json
import random
import subprocess

import pytest
from samples import records
from server_process import clean_environment

from warpstring import steps


def corpus(seed):
    """Edited copies, a long chain of edits, lines from one template, and short lines."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("abcdefgHé", k=5)) for _ in range(3000)]

    def edited(line, edits):
        line = list(line)
        for _ in range(edits):
            line[rng.randrange(len(line))] = rng.choice(words)
        return line

    originals = [rng.choices(words, k=60) for _ in range(100)]
    lines = [edited(rng.choice(originals), rng.randrange(4)) for _ in range(1200)]
    lines += [originals[0][:40] + rng.choices(words, k=rng.randrange(4, 14)) for _ in range(600)]
    lines += [rng.choices(words[:400], k=rng.randrange(2)) for _ in range(600)]
    rng.shuffle(lines)
    chain = rng.choices(words, k=700)
    lines[900:900] = [chain[at : at + 60] for at in range(0, 640, 2)]
    return [" ".join(line) for line in lines]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"threshold": 0.5, "words": True, "seed": 0}, ["--threshold=0.5", "--words", "--seed=0"]),
        ({"threshold": 0.25, "shingle_size": 5}, ["--threshold=0.25", "--shingle-size=5"]),
        ({"threshold": 1, "steps": [steps.slice(0, 30)]}, ["--threshold=1", "--step=slice=0:30"]),
    ],
    ids=str,
)
def test_same_as_the_command(bin_dir, server, whole, options, flags):
    lines = corpus(len(flags))

    def command(*more):
        arguments = [bin_dir / "warpstring", "--server", server.address, "dedup", *flags, *more]
        text = "".join(f"{line}\n" for line in lines)
        output = subprocess.check_output(arguments, input=text.encode(), env=clean_environment())
        return output.decode().splitlines()

    expected = sorted(
        (
            duplicate["line"] - 1,
            cluster["line"] - 1,
            pytest.approx(duplicate["similarity"], abs=6e-4),
        )
        for cluster in map(json.loads, command("--clusters", "--json"))
        for duplicate in cluster["duplicates"]
    )
    assert 200 < len(expected) < len(lines) - 200
    assert records(whole.duplicates(lines, **options)) == expected
    assert whole.dedup(lines, **options) == command()


def test_nulls_and_pieces(each):
    rows = [None, "a", "", None, "a", "b", ""]
    assert each.dedup(rows) == [None, "a", "", None, "b"]
    assert each.duplicated(rows) == [None, False, False, None, True, False, True]
    assert each.duplicates(rows) == {"row": [4, 6], "kept": [1, 2], "similarity": [1, 1]}
    assert (each.dedup([]), each.dedup(["a"]), each.dedup([None])) == ([], ["a"], [None])
    with pytest.raises(ValueError, match=r"threshold must be from 0\.25 to 1"):
        each.dedup(rows, 80)
