"""`warpstring extract`, and `replace` with rewrites, pseudonyms and groups."""

import base64
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from command_process import BOM, Command, Word, assert_same
from log_fields import NINE_FIELDS, apache_log, pseudonym
from server_process import Server

KEY = b"correct-horse-battery-staple"


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


@pytest.fixture
def key_file(tmp_path: Path) -> Path:
    path = tmp_path / "key"
    path.write_bytes(KEY + b"\n")
    return path


def extract(command: Command, *words: Word, stdin: bytes = b"") -> list[Any]:
    lines = command.output("extract", *words, stdin=stdin).splitlines()
    return [json.loads(line.decode()) for line in lines]


def test_extract_gives_the_fields_of_a_log(command: Command, data_dir: Path) -> None:
    log = apache_log(data_dir).read_bytes()
    matches = [re.match(NINE_FIELDS, line.decode()) for line in log.splitlines()]
    expected = [match.groupdict() for match in matches if match]
    assert len(expected) == len(matches)
    records = extract(command, "-e", NINE_FIELDS, stdin=log * 3)
    assert records == expected * 3 and list(records[0]) == list(expected[0])


def test_extract_takes_the_first_rule_that_matches(command: Command, tmp_path: Path) -> None:
    rules = tmp_path / "rules"
    rules.write_text('id=(?P<id>\\d+)(!)?\nplain\n(?P<v>"é")|(?P<v>x)(y*)\n', "utf-8")
    text = BOM + 'x id=7 id=8\r\nnone\nplain x\n"é"\n\nx'.encode()
    groups = [{"id": "7", "2": None}, {}, {"v": '"é"', "3": None}, {"v": "x", "3": ""}]
    assert extract(command, "-f", rules, stdin=text) == groups
    records = command.records("extract", "-f", rules, stdin=text)
    assert [record["groups"] for record in records] == groups
    assert [(r["line"], r["pattern_id"]) for r in records] == [(1, 0), (3, 1), (4, 2), (6, 2)]
    nothing = command.run("extract", "-f", rules, stdin=b"none\n")
    assert (nothing.returncode, nothing.stdout, nothing.stderr) == (1, b"", b"")


def test_extract_with_steps_options_and_stray_bytes(command: Command) -> None:
    words = "-iwe", r"k(\d)", "--step=trim", "--step=reverse"
    assert extract(command, *words, stdin=b"  2kk 1K \n") == [{"1": "1"}]
    text = b"u=a b\nu=caf\xe9 x\nno\xff\nu=\xc3\xa9\n"
    assert extract(command, "-e", r"u=(?P<u>\S+)", stdin=text) == [
        {"u": "a"},
        {"u_base64": base64.b64encode(b"caf\xe9").decode()},
        {"u": "é"},
    ]


def test_a_set_on_the_server(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    rules = {"regexes": ["(?P<n>a)", "(?P<m>b)"], "labels": ["first", "second"]}
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets" / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "sets" / "words.json").write_text(json.dumps({"literals": ["a"]}))
    command = Command(bin_dir, start_server(f"--patterns-dir={tmp_path}/sets").address)
    (record,) = command.records("extract", "--set=rules", stdin=b"b\n")
    assert (record["label"], record["groups"]) == ("second", {"m": "b"})
    assert "regexes" in command.error("extract", "--set=words")

    assert command.output("replace", "--set=words", "--mask=*", stdin=b"ab\n") == b"*b\n"
    each = "replace", "--set=rules", r"--rewrite=<\1>", "--rewrite="
    assert command.output(*each, stdin=b"ab\n") == b"<a>\n"
    assert "3 replacements for 2" in command.error(*each, "--rewrite=x")
    assert "no pattern set 'absent'" in command.error("replace", "--set=absent", "--with=x")


def test_rewrites_and_groups(command: Command) -> None:
    def replace(text: bytes, *words: Word) -> bytes:
        return command.output("replace", *words, stdin=text)

    assert replace(b"ab\r\n", "-e", "(x*)", r"--rewrite=[\1]") == b"[]a[]b[]\r\n"
    assert replace(b"a.b\n", "-Fe.", r"--rewrite=\\\0") == b"a\\.b\n"
    both = "-e", r"(\w)=(\d+)", "-e", r"<(\w+)>"
    assert replace(b"k=12 <b>\n", *both, r"--rewrite=\2=\1", r"--rewrite=\1") == b"12=k b\n"
    assert replace(b"k=12 <b>\n", *both, "--mask=*", "--group=2", "--group=1") == b"k=** <*>\n"
    assert replace(b"k=12 <b>\n", *both, "--with=", "--group=1") == b"=12 <>\n"
    assert replace(b"<caf\xe9>\n", "-e", "<(.*)>", r"--rewrite=\1\1") == b"caf\xe9caf\xe9\n"


def test_pseudonyms(command: Command, key_file: Path, data_dir: Path) -> None:
    log = apache_log(data_dir)
    expected = re.sub(rb"(?m)^\S+", lambda match: pseudonym(KEY, match[0]), log.read_bytes())
    for words in ("-e", r"^\S+"), ("-e", NINE_FIELDS, "--group=1"):
        assert_same(command.output("replace", *words, "--key-file", key_file, log), expected)

    words = "replace", "-eann", "-ebob", "--key-file", key_file, "--hex-digits=5"
    assert command.output(*words, "--prefix=a-", "--prefix=b-", stdin=b"bob ann") == b" ".join(
        [pseudonym(KEY, b"bob", b"b-", 5), pseudonym(KEY, b"ann", b"a-", 5)]
    )
    hashed = command.output("hash", "--algorithm=hmac-sha256", "--key-file", key_file, stdin=b"ann")
    assert command.output(*words, stdin=b"ann") == hashed[:5]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("extract", "-e PATTERN or -f FILE, or --set"),
        ("extract -F -e a", "-F"),
        ("extract --regexp=", "empty pattern"),
        ("extract -f /dev/null", "nothing would be extracted"),
        ("extract -e a -e (", "pattern 2: "),
        ("extract -e a --set b", "--set cannot go with"),
        (r"replace -e (a) -e b --rewrite \1", "pattern 2: the replacement names group 1"),
        ("replace -e (a) --key-file KEY --group 2", "pattern 1: the replacement names group 2"),
        (r"replace -e a --rewrite \n", "backslash"),
        ("replace -e a --rewrite x --with x", "either --with"),
        ("replace -e a --key-file KEY --mask x", "either --with"),
        ("replace -e a --with x --prefix x", "--key-file"),
        ("replace -e a --key-file KEY --hex-digits 65", "--hex-digits"),
        ("replace -e a --key-file /dev/null", "the key is empty"),
        ("replace -e a --mask x --group one", "--group"),
        ("replace -e a -e b -e c --mask x --group 0 --group 0", "2 for 3"),
        (f"replace -e a --key={KEY.decode()}", "use --key-file"),
    ],
)
def test_refusals(command: Command, key_file: Path, words: str, hint: str) -> None:
    message = command.error(*(key_file if word == "KEY" else word for word in words.split()))
    assert hint in message and KEY.decode() not in message


@pytest.mark.parametrize("transport", ["grpc", "stream"])
def test_bench_digests_the_groups(command: Command, tmp_path: Path, transport: str) -> None:
    path = tmp_path / "text"
    path.write_bytes(b"ab a\nb\n-ab\n")
    flags = "--seconds=0.01", "--warm-up=0", "--request-bytes=5", f"--transport={transport}"
    (report,) = command.records("bench", "extract", "-e(a)(b)?", *flags, path)
    assert report["digest"] == f"4 groups, sum {(1 * 2 + 2 * 2 * 3) + (2 * 3 + 2 * 3 * 4)}"
