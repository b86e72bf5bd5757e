"""`warpstring search -F`, judged by grep."""

import base64
import itertools
import os
import random
import subprocess
from pathlib import Path

import pytest
from command_process import BOM, Command, Word, assert_same
from server_process import Server


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def check_against_grep(command: Command, *words: Word, stdin: bytes = b"") -> None:
    grep = subprocess.run(
        ["grep", "-aF", *words],
        input=stdin,
        capture_output=True,
        env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
    )
    ours = command.run("search", "-F", *words, stdin=stdin)
    assert_same(ours.stdout, grep.stdout, words)
    assert ours.returncode == grep.returncode, (words, ours.stderr)
    assert ours.stderr == grep.stderr.replace(b"grep: ", b"warpstring: "), words


def random_text(rng: random.Random) -> bytes:
    pieces = [b"a", b"a", b"b", b"c", b" ", b"\xff", b"\0", b"\r", b"\n", b"\n", b"\r\n"]
    body = b"".join(rng.choices(pieces, k=rng.choice([0, 1, 5, 50, 500])))
    return rng.choice([b"", b"", BOM]) + body


@pytest.mark.parametrize("seed", range(8))
def test_random_files_patterns_and_flags(command: Command, tmp_path: Path, seed: int) -> None:
    rng = random.Random(seed)
    for _ in range(25):
        odds = {"n": 0.5, "b": 0.5, "o": 0.4, "v": 0.3, "c": 0.2, "h": 0.2, "H": 0.2}
        letters = [flag for flag, p in {**odds, "l": 0.1, "q": 0.05}.items() if rng.random() < p]
        rng.shuffle(letters)
        words: list[Word] = ["-F" + "".join(letters)]
        for _ in range(rng.randint(1, 4)):
            words += ["-e", bytes(rng.choices(b"aabc \xff", k=rng.randint(1, 3)))]
        for index in range(rng.randint(0, 3)):
            path = tmp_path / f"in {index}"
            path.write_bytes(random_text(rng))
            words.append(path)
        if rng.random() < 0.2:
            words.append("-")
        check_against_grep(command, *words, stdin=random_text(rng))


@pytest.mark.parametrize(
    "patterns",
    [
        ["-f", "/dev/null"],
        ["-e", ""],
        ["-e", "", "-e", ""],
        ["-e", "", "-e", "b"],
        ["-e", "b\n"],
        ["-e", "b\nc"],
        ["-f", "/dev/null", "-e", "b"],
    ],
    ids=repr,
)
def test_empty_patterns_and_lists(command: Command, patterns: list[str]) -> None:
    for invert, flags in itertools.product(["-F", "-v"], ["-n", "-c", "-ob", "-l", "-q"]):
        check_against_grep(command, invert, flags, *patterns, stdin=b"ab\n\nc\r\nlast")


@pytest.mark.parametrize("text", [b"", BOM, BOM + b"\n", b"\r", b"\n", b"\r\n"], ids=repr)
def test_files_with_no_text(command: Command, text: bytes) -> None:
    for flags in ["-c", "-vc", "-vnb"]:
        check_against_grep(command, flags, "x", stdin=text)


@pytest.mark.parametrize("pattern", ["[a,b]", "++", "{}", "hash", "-v", "--", "a.b", "é"])
def test_patterns_that_look_like_something_else(command: Command, pattern: str) -> None:
    text = "a\nb\n[a,b]\nc++\n{}\nhash\n-v\n--\na.b\naxb\né\n".encode()
    check_against_grep(command, "-ne", pattern, stdin=text)
    check_against_grep(command, "-n", "--", pattern, stdin=text)


@pytest.mark.parametrize("flags", ["-F", "-nb", "-nbo", "-vc"])
def test_the_corpus(command: Command, data_dir: Path, flags: str) -> None:
    files = sorted((data_dir / "corpus" / "text").glob("*.txt"))
    check_against_grep(command, flags, "-f", data_dir / "patterns" / "words-10k.txt", *files)


@pytest.mark.parametrize("flags", ["-nb", "-nbo", "-vn", "-c"])
def test_input_of_many_chunks(command: Command, tmp_path: Path, flags: str) -> None:
    rng = random.Random(1)
    alphabet = bytes(b"abcdefghijklmn\r\n"[byte % 16] for byte in range(256))
    text = rng.randbytes(5 << 20).translate(alphabet)
    text = BOM + text + b"m" * (3 << 20) + b"abc\n" + text[: 1 << 20] + b"abc"
    path = tmp_path / "big"
    path.write_bytes(text)
    check_against_grep(command, flags, "-e", "abc", "-e", "abcd", "-e", "nn", path, "-", stdin=text)


@pytest.mark.parametrize("flags", ["-n", "-c", "-l", "-q"])
def test_unreadable_files_are_passed_over(command: Command, tmp_path: Path, flags: str) -> None:
    good = tmp_path / "good"
    good.write_bytes(b"x\n")
    check_against_grep(command, flags, "x", tmp_path / "missing", tmp_path, good)


def test_a_pattern_file_from_windows(command: Command, tmp_path: Path) -> None:
    words = tmp_path / "words"
    words.write_bytes(BOM + b"one\r\n\r\nn\0l\r\ncaf\xe9")
    text = b"one\ntwo\nn\0l\ncaf\xe9\n"
    assert command.output("search", "-Ff", words, stdin=text) == b"one\nn\0l\ncaf\xe9\n"


def test_patterns_from_standard_input(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "in"
    path.write_bytes(b"one\ntwo\n")
    check_against_grep(command, "-f", "-", path, stdin=b"tw\n")


def test_a_line_ending_and_a_byte_order_mark_never_match(command: Command) -> None:
    result = command.run("search", "-Fc", "-e", "a\r", "-e", BOM, stdin=BOM + b"a\r\n")
    assert (result.returncode, result.stdout) == (1, b"0\n")


def test_steps_change_what_is_searched_but_not_the_printed_line(command: Command) -> None:
    words = ["search", "-F", "--step", "lower=ascii", "cat"]
    assert command.output(*words, stdin=b"a CAT\ndog\n") == b"a CAT\n"
    assert command.output(*words, "-ob", stdin=b"dog\na CAT\n") == b"6:cat\n"


def test_json(command: Command) -> None:
    text = b'no\n"\xc3\xa9" ab\r\n\xffab'
    place = {"file": "(standard input)"}
    assert command.records("search", "-F", "ab", stdin=text) == [
        {
            **place,
            "line": 2,
            "offset": 3,
            "text": '"é" ab',
            "matches": [{"text": "ab", "start": 5, "end": 7}],
        },
        {
            **place,
            "line": 3,
            "offset": 12,
            "text_base64": base64.b64encode(b"\xffab").decode(),
            "matches": [{"text": "ab", "start": 1, "end": 3}],
        },
    ]
    assert command.records("search", "-Fo", b"\xc3", stdin=text) == [
        {**place, "line": 2, "offset": 4, "text_base64": "ww==", "start": 1, "end": 2}
    ]
    assert command.records("search", "-Fv", "ab", stdin=text) == [
        {**place, "line": 1, "offset": 0, "text": "no", "matches": []}
    ]
    assert command.records("search", "-Fc", "ab", stdin=text) == [{**place, "count": 2}]
    assert command.records("search", "-Fl", "ab", stdin=text) == [place]


def test_a_refused_pattern_is_named(command: Command, tmp_path: Path) -> None:
    words = tmp_path / "words"
    words.write_bytes(b"fine\n\n" + b"x" * 100_000 + b"\n")
    assert f"{words}:3: " in command.error("search", "-Ff", words)
