"""`warpstring search` with regexes, -i, -w, -r and colour, judged by grep."""

import os
import pty
import random
import subprocess
from pathlib import Path
from typing import Any

import pytest
from command_process import Command, Word, assert_same
from server_process import Server


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def grep(
    *words: Word, stdin: bytes = b"", locale: str = "C", colors: str = ""
) -> subprocess.CompletedProcess[bytes]:
    environment = {"PATH": os.environ["PATH"], "LC_ALL": locale, "GREP_COLORS": colors}
    return subprocess.run(["grep", "-a", *words], input=stdin, capture_output=True, env=environment)


def check(
    command: Command, syntax: str, *words: Word, stdin: bytes = b"", locale: str = "C"
) -> None:
    """`syntax` is grep's -E, -F or -P."""
    colors = command.environment.get("GREP_COLORS", "")
    expected = grep(syntax, *words, stdin=stdin, locale=locale, colors=colors)
    ours = command.run("search", *([] if syntax == "-P" else [syntax]), *words, stdin=stdin)
    assert_same(ours.stdout, expected.stdout, words)
    assert (ours.returncode, ours.stderr) == (expected.returncode, b""), words


def random_regex(rng: random.Random) -> str:
    def branch() -> str:
        atoms = rng.choices(["a", "b", "C", " ", ".", "[ab]", "[^a]", "(ab|a)", r"\S"], k=3)
        body = "".join(a + rng.choice(["", "", "*", "+", "?", "{2}"]) for a in atoms)
        return rng.choice(["", "", "", "^"]) + body + rng.choice(["", "", "", "$"])

    return "|".join(branch() for _ in range(rng.randint(1, 2)))


def random_flags(rng: random.Random, letters: str) -> list[str]:
    odds = {"c": 0.1, "l": 0.05, "q": 0.05, "v": 0.2}
    return [f"-{letter}" for letter in letters if rng.random() < odds.get(letter, 0.4)]


def random_text(rng: random.Random, pieces: list[bytes]) -> bytes:
    return b"".join(rng.choices([*pieces, b" ", b"\n"], k=300))


@pytest.mark.parametrize("seed", range(4))
def test_random_regexes_and_flags(command: Command, seed: int) -> None:
    rng = random.Random(seed)
    for _ in range(15):
        # In the C locale, grep too takes a byte that is not UTF-8 for a character.
        text = random_text(rng, [b"a", b"a", b"b", b"A", b"c", b"C", b"\xe9"])
        flags = [*random_flags(rng, "inbHvcloq"), rng.choice(["--color=always", "--color=never"])]
        check(command, "-P", *flags, "-e", random_regex(rng), stdin=text)
        # Only what matches where differs between the two syntaxes, not which lines do.
        patterns = [f"-e{random_regex(rng)}" for _ in range(3)]
        check(command, "-E", *random_flags(rng, "inbvc"), *patterns, stdin=text)


@pytest.mark.parametrize("seed", range(2))
def test_random_literals_in_any_case_and_as_words(command: Command, seed: int) -> None:
    rng = random.Random(seed)
    for _ in range(15):
        text = random_text(rng, [letter.encode() for letter in "aAéÉжЖ_1- "])
        patterns = ["-e" + "".join(rng.choices("aéЖ1", k=rng.randint(1, 2))) for _ in range(3)]
        flags = [*random_flags(rng, "iwnbovc"), rng.choice(["--color=always", "--color=never"])]
        check(command, "-F", *flags, *patterns, stdin=text, locale="C.UTF-8")


def test_valid_lines_are_matched_as_unicode(command: Command) -> None:
    text = "Straße ΟΔΟΣ\nжук 日本語\nconcat cat cats\n".encode()
    for flags, regex in [
        ("-ob", "^.{5} "),
        ("-ob", "ж.."),
        ("-oi", "ЖУК|οδοσ"),
        ("-on", r"\p{Han}+"),
        ("-obw", "cats?"),
    ]:
        check(command, "-P", flags, regex, stdin=text, locale="C.UTF-8")


@pytest.mark.parametrize("regex", ["x*", "^", "^$", ""])
def test_an_empty_match_selects_its_line_and_prints_nothing(command: Command, regex: str) -> None:
    for flags in ["-n", "-ob", "-c", "-vn", "--color=always"]:
        check(command, "-E", flags, "-e", regex, stdin=b"axxb\n\nab")
    matches = command.records("search", "x*", stdin=b"axb\n")[0]["matches"]
    assert matches == [{"text": "x", "start": 1, "end": 2}]


def test_real_patterns_on_real_logs(command: Command, data_dir: Path) -> None:
    patterns = data_dir / "patterns" / "personal-data.txt"
    logs = sorted((data_dir / "corpus" / "logs").iterdir())
    expected = grep("-Pnbo", "|".join(patterns.read_text().splitlines()), *logs).stdout
    assert expected
    assert_same(command.output("search", "-nbo", "-f", patterns, *logs), expected)


@pytest.mark.parametrize("colors", ["", "mt=4;33:fn=:ln=1:bn=2:se=7", "ms=32:ne"])
def test_colours(command: Command, colors: str) -> None:
    command.environment["GREP_COLORS"] = colors
    for flags in ["-Hnb", "-Hnbo", "-Hnv", "-Hc", "-l"]:
        check(command, "-F", "--color=always", flags, "-eo", "-er", stdin=b"foo bar\r\nnix\nor")


@pytest.mark.parametrize(
    ("variables", "colored"),
    [({"TERM": "xterm"}, True), ({"TERM": "dumb"}, False), ({"NO_COLOR": "1"}, False)],
)
def test_a_terminal_gets_colour(command: Command, variables: dict[str, str], colored: bool) -> None:
    command.environment |= {"TERM": "xterm", "NO_COLOR": "", "GREP_COLORS": "", **variables}
    screen, terminal = pty.openpty()
    try:
        words: list[Word] = [command.program, "search", "-F", "b"]
        subprocess.run(words, input=b"abc\n", stdout=terminal, env=command.environment, check=True)
        assert (b"\x1b[01;31m" in os.read(screen, 4096)) == colored
    finally:
        os.close(screen)
        os.close(terminal)


def test_folders(command: Command, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "b" / "empty").mkdir(parents=True)
    for name in ["-", ".hidden", "a", "b/one", "b/two", "c"]:
        (tmp_path / name).write_text(f"no\nyes {name}\n")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "b" / "link").symlink_to("one")
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.chdir(tmp_path)
    for paths in [".", "b", "b//", "a", "a b", "loop", "b/link", "b/empty", "-h b", "missing b"]:
        for flags in ["-rn", "-rc"]:
            expected = grep("-F", flags, "yes", *paths.split())
            ours = command.run("search", "-F", flags, "yes", *paths.split())
            assert sorted(ours.stdout.splitlines()) == sorted(expected.stdout.splitlines()), paths
            assert ours.returncode == expected.returncode, paths
    assert command.output("search", "-Frl", "yes") == b"-\n.hidden\na\nb/one\nb/two\nc\n"


def test_lines_that_are_not_utf8_keep_their_place(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "mixed"
    lines = [b"a http://caf\xe9/1 z", "http://café/2".encode(), b"\xff", b"x" * 200]
    path.write_bytes(b"\n".join(random.Random(2).choices(lines, k=50_000)))
    for flags in ["-nbo", "-vc"]:
        check(command, "-P", flags, r"https?://\S+", path)


def test_a_doubtful_line_gets_one_warning_a_file(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "names"
    path.write_bytes("José\n".encode() + b"Jos\xe9\n" * 2 + "José".encode() + b"\xff\n")
    result = command.run("search", "-hc", "José", path, path)
    assert (result.returncode, result.stdout) == (0, b"2\n2\n")
    first, second = result.stderr.decode().splitlines()
    assert first == second and first.startswith(f"warpstring: warning: {path}:2: ")
    assert command.output("search", "-c", "--binary", r"Jos(é|\xe9)", path) == b"4\n"


def test_matches_after_steps_are_those_of_the_changed_line(command: Command) -> None:
    words = ["search", "--step=decode=hex", "a.+"]
    assert command.output(*words, "-ob", stdin=b"7861e962\n") == b"1:a\xe9b\n"
    assert command.output(*words, "--color=always", stdin=b"7861e962\n") == b"7861e962\n"


def test_the_word_edges_of_grep_get_a_warning(command: Command) -> None:
    result = command.run("search", "-e", r"[\<]x", "-e", r"\<b\>", stdin=b"b\n<b>\n")
    assert (result.returncode, result.stdout) == (0, b"<b>\n")
    assert result.stderr.startswith(b"warpstring: warning: pattern 2: ")
    assert result.stderr.count(b"\n") == 1


@pytest.mark.parametrize("words", [["search"], ["replace", "--with=x"]], ids=" ".join)
def test_a_bad_regex_is_named(command: Command, tmp_path: Path, words: list[str]) -> None:
    path = tmp_path / "regexes"
    path.write_bytes(b"fine\n\n(open\n")
    assert f"{path}:3: " in command.error(*words, "-ea", "-f", path, stdin=b"a\n")
    message = command.error(*words, "-ea", "-e(?=b)")
    assert "pattern 2: " in message and "not supported" in message
    assert "pattern 1: the regex is not UTF-8" in command.error(*words, "-e", b"\xe9")


def test_cpu_patterns_are_those_that_the_server_names(command: Command, client: Any) -> None:
    regexes = ["plain", r"a\Cb", r"\d+", "(|a)*"]
    reasons = client.call("Search", patterns={"regexes": regexes}).cpu_patterns
    words = ["search", "--cpu-patterns", "\n".join(regexes)]
    expected = [
        {"origin": f"pattern {index + 1}", "pattern": regexes[index], "reason": reasons[index]}
        for index in sorted(reasons)
    ]
    assert expected and command.records(*words) == expected
    lines = command.output(*words).decode().splitlines()
    assert lines == [f"{each['origin']}: {each['reason']}" for each in expected]
