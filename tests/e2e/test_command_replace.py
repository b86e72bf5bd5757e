"""`warpstring replace`, judged by Python, for which a stray byte is a character too."""

import base64
import random
import re
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import BOM, Command, assert_same
from server_process import Server

URL = r"https?://\S+"


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def mask(regex: str, line: bytes) -> bytes:
    text = line.decode(errors="surrogateescape")
    masked = re.sub(regex, lambda match: "*" * len(match[0]), text, flags=re.ASCII)
    return masked.encode(errors="surrogateescape")


def test_each_line_keeps_its_ending(command: Command) -> None:
    text = BOM + b"a1\r\n\n22b\n3"
    assert command.output("replace", r"-e\d+$", r"--with=<\0>", stdin=text) == (
        BOM + b"a<\\0>\r\n\n22b\n<\\0>"
    )
    assert command.output("replace", "-ex*", "--with=-", stdin=b"axb\n\n") == b"-a-b-\n-\n"


def test_one_replacement_for_each_pattern(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "words"
    path.write_bytes(b"a.c\n\ndog\n")
    words = ["replace", "-F", "-f", str(path), "-ecat", "--with=", "--with=[x,y]", "--with"]
    assert command.output(*words, b"\xff", stdin=b"cat abc a.c dog\n") == b" abc [x,y] \xff\n"


def test_case_words_and_masks(command: Command) -> None:
    text = "ÉTÉ étés İx CAT concat\n".encode()
    words = ["replace", "-iw", "-ecat", "--mask=█"]
    assert command.output(*words, "-Feété", stdin=text).decode() == "███ étés İx ███ concat\n"
    assert command.output(*words, stdin=text).decode() == "ÉTÉ étés İx ███ concat\n"


def test_json_and_steps(command: Command) -> None:
    words = ["replace", "--step=lower=ascii", "-eb.", "--with=-"]
    place = {"file": "(standard input)"}
    assert command.records(*words, stdin=b"ABC\r\n\xffB\xff") == [
        {**place, "line": 1, "text": "a-"},
        {**place, "line": 2, "text_base64": base64.b64encode(b"\xff-").decode()},
    ]


def test_real_logs(command: Command, data_dir: Path) -> None:
    patterns = data_dir / "patterns" / "personal-data.txt"
    regex = "|".join(patterns.read_text().splitlines())
    for log in (data_dir / "corpus" / "logs").iterdir():
        text = log.read_bytes()[:200_000]
        expected = b"\n".join(mask(regex, line) for line in text.split(b"\n"))
        assert_same(command.output("replace", "-f", patterns, "--mask=*", stdin=text), expected)


def test_a_url_is_taken_whole_in_any_encoding(command: Command, tmp_path: Path) -> None:
    lines = [
        b"see http://caf\xe9.example/secret now",
        "see http://café.example/secret now".encode(),
        "é http://é".encode() + b"\xe9/secret",
        b"http://cut/secret\xe2\x82",
        b"plain " * 40,
    ]
    chosen = random.Random(3).choices(lines, k=40_000)
    path = tmp_path / "log"
    path.write_bytes(b"\r\n".join(chosen))
    masked = {line: mask(URL, line) for line in lines}
    output = command.output("replace", "-e", URL, "--mask=*", path)
    assert_same(output, b"\r\n".join(masked[line] for line in chosen))
    assert b"secret" not in output


def test_valid_lines_among_others_still_count_characters(command: Command) -> None:
    text = "pin éé.\n".encode() + b"pin \xe9\xe9.\n"
    assert command.output("replace", "-epin ..", "--with=X", stdin=text) == b"X.\nX.\n"


@pytest.mark.parametrize("seed", range(3))
def test_a_line_is_redacted_rightly_or_not_printed(command: Command, seed: int) -> None:
    rng = random.Random(seed)
    atoms = ["a", "b", " ", ".", r"\S", "[^a]", r"\W"]
    repeats = ["", "*", "+", "+", "+?", "{2}"]
    pieces = [b"a", b"a", b"b", b" ", "é".encode(), "€".encode(), b"\xe9"]
    refusals = 0
    for _ in range(20):
        regex = "a" + rng.choice(atoms) + rng.choice(repeats) + rng.choice(["", "b", " ", "$"])
        lines = [b"".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(50)]
        result = command.run("replace", "-e", regex, "--mask=*", stdin=b"\n".join([*lines, b""]))
        if result.returncode != 0:
            refusals += 1
            lines = lines[: int(result.stderr.split(b":")[2]) - 1]
        assert result.stdout == b"".join(mask(regex, line) + b"\n" for line in lines), regex
    assert 0 < refusals < 20


@pytest.mark.parametrize(
    ("words", "line", "cause"),
    [
        (["-eJosé"], b"Jos\xe9", "pattern 1 looks for characters beyond ASCII"),
        (["-F", "-ex", "-eJosé"], b"Jos\xe9", "pattern 2 looks for"),
        (["-Fi", "-eJOSÉ"], b"Jos\xe9", "beyond ASCII"),
        ([r"-eJ\pL+"], b"Jos\xe9", "beyond ASCII"),
        ([r"-eJos\x{e9}"], b"Jos\x82", "beyond ASCII"),
        (["-epin .{4}"], "pin éééé".encode() + b"\xff", "counts characters"),
        (["-i", r"-ekey=\S+"], "\N{KELVIN SIGN}ey=1".encode() + b"\xff", "ignoring case"),
        ([r"-e(?i)secret\S+"], "\u017fecret1".encode() + b"\xff", "ignoring case"),
    ],
)
def test_a_doubtful_line_ends_the_run(
    command: Command, tmp_path: Path, words: list[str], line: bytes, cause: str
) -> None:
    path = tmp_path / "notes"
    before = "é\r\nok\n".encode()
    path.write_bytes(before + line + b"\nafter\n")
    message = command.error("replace", *words, "--with=X", path, output=before)
    assert f"{path}:3: " in message and cause in message


def test_what_counts_is_the_line_after_the_steps(command: Command) -> None:
    hexed = ["replace", "--step=decode=hex", "--with=X"]
    line = b"http://a\xe9b z".hex().encode() + b"\n"
    assert command.output(*hexed, "-e", URL, stdin=b"61\n" + line) == b"a\nX z\n"
    assert ":2: " in command.error(*hexed, "-eé", stdin=b"61\n" + line, output=b"a\n")
    mended = ["replace", r"--step=translate=\xe9,e", "-eé|e", "--with=X"]
    assert command.output(*mended, stdin=b"a\xe9\n") == b"aX\n"


def test_an_error_among_other_lines_names_its_own(command: Command) -> None:
    words = ["replace", "--step=move-bits=0,16,0", "-ea.", "--with=X"]
    assert ":3: " in command.error(*words, stdin=b"ab\na\xe9\n\xe9\n", output=b"X\nX\n")


def test_binary_matches_bytes_and_refuses_no_line(command: Command) -> None:
    text = "José\n".encode() + b"Jos\xe9\n"
    words = ["replace", "--with=X"]
    assert command.output(*words, "--binary", r"-eJos(é|\xe9)", stdin=text) == b"X\nX\n"
    assert "--binary" in command.error(*words, "-Fe", b"Jos\xe9", stdin=text)
    assert command.output(*words, "--binary", "-Fe", b"Jos\xe9", stdin=text) == "José\nX\n".encode()


def test_output_far_larger_than_the_server_allows(
    bin_dir: Path, start_server: Callable[..., Server]
) -> None:
    command = Command(bin_dir, start_server("--max-response-bytes=64KiB").address)
    words = ["replace", "-e.", "--with", "x" * 1000]
    expected = (b"x" * 2000 + b"\n") * 2000
    assert_same(command.output(*words, stdin=b"ab\n" * 2000), expected)
    message = command.error(*words, stdin=b"a\n" + b"b" * 100, output=b"x" * 1000 + b"\n")
    assert ":2: " in message and "--max-response-bytes" in message


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_refused(command: Command, encoding: str) -> None:
    text = "mail bob@example.com\n".encode(encoding)
    words = ["replace", r"-e\w+@\w+", "--with=X"]
    result = command.run(*words, stdin=text)
    assert (result.returncode, result.stdout) == (2, b"") and b"UTF-16" in result.stderr
    assert command.output(*words, "--binary", stdin=text) == text


def test_an_empty_match_never_lands_inside_a_character(command: Command) -> None:
    words = ["replace", r"-epw=.*|\d*", "--with=-"]
    assert (
        command.output(*words, stdin="é\n".encode() + b"\xff\n") == "-é-\n-".encode() + b"\xff-\n"
    )
    assert "inside characters" in command.error(*words, stdin="é".encode() + b"\xff\n")


def test_whole_word_beside_punctuation_gets_a_warning(command: Command) -> None:
    result = command.run("replace", "-w", r"-e\d+", r"-e\+\d+", "--with=X", stdin=b"+15\n")
    assert (result.returncode, result.stdout) == (0, b"+X\n")
    assert result.stderr.startswith(b"warpstring: warning: pattern 2: ")
    assert result.stderr.count(b"\n") == 1
