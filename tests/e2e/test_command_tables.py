"""--column on CSV, TSV and JSON Lines, judged by Python's csv and json."""

import csv
import gzip
import hashlib
import io
import json
import random
from pathlib import Path
from typing import Any

import pytest
from command_process import BOM, Command, assert_same
from server_process import Server

UPPER = ["transform", "--step=upper=ascii"]
SHA256 = ["hash", "--algorithm=sha256"]
PIECES = [*"ab ,;\t|\"'\\/\n\r", "\r\n", "é", "😀", "\x00", "word"]

Table = list[list[str]]


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def _text(rng: random.Random) -> str:
    return "".join(rng.choices(PIECES, k=rng.randrange(8)))


def _upper(text: str) -> str:
    return text.encode().upper().decode()


def _digests(texts: list[str]) -> bytes:
    return b"".join(hashlib.sha256(text.encode()).hexdigest().encode() + b"\n" for text in texts)


def _write(rows: Table, ending: str = "\r\n", **dialect: Any) -> bytes:
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line, **dialect).writerow(row)  # With CRLF, so that it quotes both.
        lines.append(line.getvalue()[:-2] + ending)
    return "".join(lines).encode()


def _read(data: bytes, **dialect: Any) -> Table:
    return list(csv.reader(io.StringIO(data.decode(), newline=""), strict=True, **dialect))


@pytest.mark.parametrize("seed", range(8))
def test_random_tables(command: Command, seed: int) -> None:
    rng = random.Random(seed)
    delimiter = ",;\t|"[seed % 4]
    column = rng.randrange(3)
    header = ["id", "a note", "x\ny"]
    header[column] = "Text"
    # One table spans chunks, so that cuts fall within quotes.
    count = 150_000 if seed == 0 else 300
    rows = [[_text(rng), _text(rng), _text(rng)] for _ in range(300)] * (count // 300)
    rows = [row for row in rows if any(row)]
    style = {"delimiter": delimiter, "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    ending = rng.choice(["\n", "\r\n"])
    data = _write([header, *rows], ending, **style)

    def output(*words: str) -> bytes:
        ended = command.run(*words, stdin=data)
        assert ended.returncode == 0
        assert (b"both a tab and a line break" in ended.stderr) == (delimiter == "\t")
        return ended.stdout

    changed = [[*row[:column], _upper(row[column]), *row[column + 1 :]] for row in rows]
    expected = _write([header, *changed], ending, **style)
    assert_same(output(*UPPER, "--column=text"), expected)
    hashes = output(*SHA256, f"--column={column + 1}")
    assert_same(hashes, _digests([row[column] for row in rows]))
    found = _write([header, *(row for row in rows if "a\n" in row[column])], ending, **style)
    assert_same(output("search", r"a\n", "--column=Text"), found)

    awkward = f'"{delimiter}\r\n'
    words = ["replace", "-e", "b|word", "--with", awkward, "--column=Text"]
    for row, old in zip(changed, rows, strict=True):
        row[column] = old[column].replace("b", awkward).replace("word", awkward)
    assert _read(output(*words), delimiter=delimiter) == [header, *changed]


CLEAN = 'id,text\n1,café\n2,"a\nb"\n3,"say ""hi"""\n'
MESSY = {
    "bom": BOM + CLEAN.encode(),
    "utf16": CLEAN.encode("utf-16"),
    "utf16be.gz": gzip.compress(("\ufeff" + CLEAN).encode("utf-16-be")),
    "crlf": 'id,text\r\n1,café\r\n2,"a\nb"\r\r\n3,"say ""hi"""'.encode(),
    "semicolons": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "empty rows": ("\n,\n" + CLEAN.replace("\n2", '\n\n,\n"",""\n  \n2') + "\n\n").encode(),
    "title": ('Messages, "all" of them\nExported today,\n' + CLEAN).encode(),
    "title block": ("Exported,2024-05-01\n\n" + CLEAN).encode(),
    "title like the name": ("Text\n" + CLEAN).encode(),
    "letter case": CLEAN.replace("text", " TEXT ").encode(),
}


@pytest.mark.parametrize("name", MESSY)
def test_a_messy_table_gives_what_a_clean_one_gives(command: Command, name: str) -> None:
    expected = _digests(["café", "a\nb", 'say "hi"'])
    assert command.output(*SHA256, "--column=text", stdin=MESSY[name]) == expected
    result = command.output("replace", "-ecaf", "--with=X", "--column=text", stdin=MESSY[name])
    as_read = CLEAN.encode() if name.startswith("utf16") else MESSY[name]
    assert result == as_read.replace(b"caf", b"X")


@pytest.mark.parametrize(
    ("flags", "data", "expected"),
    [
        ("--column=текст", "n,ТЕКСТ\nx,y\n", "n,ТЕКСТ\nx,Y\n"),
        ("--column=a", "A,a\nx,y\n", "A,a\nx,Y\n"),
        ("--column=2024", "2024,2025\nx,y\n", "2024,2025\nX,y\n"),
        ("--column=2 --header-line=2", "title\na,b\nx,y\n", "title\na,b\nx,Y\n"),
        ("--column=name", "@timestamp,name\nx,y\n", "@timestamp,name\nx,Y\n"),
        ("--column=a,b", '"a,b"\nx\n', '"a,b"\nX\n'),
        ("--column=2 --no-header", "a;b\nx;y", "a;B\nx;Y"),
        ("--column=b --header-line=2", "b,c\na,b\nx,y\n", "b,c\na,b\nx,Y\n"),
        ("--column=b --delimiter=:", "a:b\nx:y\n", "a:b\nx:Y\n"),
        ("--column=b --no-quotes", 'a\tb\n"x\t"y" z\n', 'a\tb\n"x\t"Y" Z\n'),
        ("--format=csv", 'a\n"x\ny,z"\nb; c\n""\n', 'a\n"X\nY,Z"\nB; C\n""\n'),
        ("--column=@timestamp", "@timestamp,b\nx,y\n", "@timestamp,b\nX,y\n"),
        ("--column=a", "a,b", "a,b"),
        ("--column=a", "\n", "\n"),
        ("--column=a", "", ""),
        ("--column=a.b", '{"a": {"B": "x"}, "b": "y"}', '{"a": {"B": "X"}, "b": "y"}'),
        ("--column=a.b", '{"a.b":"x"}\n', '{"a.b":"X"}\n'),
        ("--column=m.1.t", '{"m":[{"t":"x"},{"t":"y"}]}\n', '{"m":[{"t":"x"},{"t":"Y"}]}\n'),
        ("--column=a", '{"A":"x","\\u0061":"y\\ud800"}\n', '{"A":"x","\\u0061":"Y\\ud800"}\n'),
        ("--column=a", '{"a":"\\u0041\\/"}\n', '{"a":"\\u0041\\/"}\n'),
        ("--column=a", '{"b":NaN}\n\n{"a":null}\n{"a":1}', '{"b":NaN}\n\n{"a":null}\n{"a":1}'),
        ("--column=a", '{"a":true}\n', '{"a":"TRUE"}\n'),
    ],
)
def test_only_the_field_changes(command: Command, flags: str, data: str, expected: str) -> None:
    assert command.output(*UPPER, *flags.split(), stdin=data.encode()).decode() == expected


@pytest.mark.parametrize(
    ("flags", "data", "done", "message"),
    [
        (
            "--column=c",
            "title\na,b\n1,2\n",
            "",
            ":2: there is no column 'c'; this line has 'a', 'b'",
        ),
        ("--column=3", "a,b\n", "", ":1: there is no column '3'"),
        ("--format=csv", "a,b\n", "", ":1: pick one with --column: 'a', 'b'"),
        ("--column=ab", "AB,Ab\n", "", ":1: columns 1 and 2 are both called 'ab'"),
        ("--column=2", "a,b;c\n", "", ":1: both ',' and ';' could separate"),
        (
            "--column=y",
            "a,b\nx,y\n",
            "",
            ":1: the header could be this line, which has 'a', 'b', or",
        ),
        ("--column=mail", "id,kind,to\n1,fax,a\n\n2,mail,b\n", "", "--header-line"),
        ("--column=y", "a,b\nw,x\n\nx,y\n", "", "--header-line"),
        ("--column=a,b", "a,b\nx,y\n", "", ":1: there is no column 'a,b'; this line has 'a', 'b'"),
        ("--column=a --column=b", "a,b\n", "", "--column"),
        ("--column=a", 'a,b\nx,"y\nx,"y"\n', "a,b\n", "(the record starts at line 2)"),
        ("--column=1", "title\na,b\n", "", "--header-line"),
        ("--column=a", "a,b\rx,y\r", "", ":1: it has CR but no LF"),
        ("--column=a", 'a,b\n"x\n",y\nx,y,z\n', 'a,b\n"X\n",y\n', ":4: the row has 3 cells"),
        ("--column=a", 'a,b\nx,y\nx,"y\nx,y\n', "a,b\nX,y\n", ":3: a quote is never closed"),
        ("--column=a", 'a,b\n"x"y,z\n', "a,b\n", ":2: text follows a closing quote"),
        ("--column=a", "a\0,\0b\0\n\0", "", ":1: this looks like UTF-16"),
        (
            "--column=a --no-quotes --step=add-bytes=1",
            "a,b\n+,y\n",
            "a,b\n",
            ":2: the result holds",
        ),
        (
            "--column=c",
            '\n{"a":1,"b":2}\n',
            "",
            ":2: no record near the start has 'c'; this one has",
        ),
        ("--column=a", '[{"a":"x"}]', "", ":1: this is a JSON array"),
        ("--column=a", '[\n{"a":"x"}\n]', "", ":1: this is a JSON array"),
        ("--column=a", "PAR1\x15\x04", "", ":1: this is Parquet"),
        ("--format=jsonl", '{"a":1}\n', "", ":1: pick a key with --column: 'a'"),
        ("--column=a", '{"a":"x"}\n{"a":"x",}\n', '{"a":"X"}\n', ":2: this is not a JSON object"),
        ("--column=a", '{\n"a":"x"}\n', "", ":1: the line ends within a JSON value"),
        ("--column=a", '{"a":"x","a":"y"}\n', "", ":1: the record has 'a' more than once"),
        ("--column=a", '{"a":["x"]}\n', "", ":1: 'a' is an array"),
        ("--column=a", '{"a":"\\x"}\n', "", ":1: the JSON string has a bad escape"),
        ("--column=a", '{"b":' + "[" * 300, "", ":1: the JSON is nested over"),
        (
            "--column=a --step=add-bytes=100",
            '{"a":""}\n{"a":"x"}',
            '{"a":""}\n',
            ":2: the result is",
        ),
        ("--column=a --step=decode", 'a,b\n,"\n"\n\n!,y\n', 'a,b\n,"\n"\n\n', ":5: "),
        ("--column=a --format=lines", "", "", "cannot go with"),
        ("--column=a --no-header", "", "", "is a number"),
        ("--format=jsonl --no-quotes", "", "", "only for CSV"),
        ("--format=xml", "", "", "--format must be"),
        ("--delimiter=ab", "", "", "--delimiter must be"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_unclear_is_named(
    command: Command, flags: str, data: str, done: str, message: str
) -> None:
    words = [*UPPER, *flags.split()]
    assert message in command.error(*words, stdin=data.encode(), output=done.encode())


@pytest.mark.parametrize(
    ("column", "data", "expected", "message"),
    [
        ("b", "a,b\nx,y\nx\nz\n", "a,b\nx,Y\nx\nz\n", ":3: the row has only 1 of 2"),
        (
            "b",
            "a,b\nx,y,,\nx,y,\n",
            "a,b\nx,Y,,\nx,Y,\n",
            ":2: the row has 4 cells and the header 2",
        ),
        ("b", 'a\tb\n"w\tx\ny"\tz\n', 'a\tb\n"w\tx\ny"\tZ\n', ":2: a quoted cell holds both"),
        ("2", "title\na,b\nx,y\n", "title\na,b\nx,Y\n", ":2: this line is taken for the header"),
    ],
)
def test_a_doubt_gets_one_warning(
    command: Command, column: str, data: str, expected: str, message: str
) -> None:
    ended = command.run(*UPPER, "--column", column, stdin=data.encode())
    assert (ended.returncode, ended.stdout.decode()) == (0, expected)
    assert ended.stderr.count(b"\n") == 1 and message in ended.stderr.decode()


def test_a_change_makes_no_formula(command: Command) -> None:
    texts = ["x", " =1+1", " @A1", " -2+3", " +A1,B", "\t=1", " -1.5e3", " -", "=1+1 ", " '=1"]
    data = _write([["a", "b"], *([text, "=1"] for text in texts)])
    words = ["transform", "--step=trim", "--column=a"]
    ended = command.run(*words, stdin=data)
    kept = ["x", "'=1+1", "'@A1", "'-2+3", "'+A1,B", "'=1", "-1.5e3", "-", "=1+1", "'=1"]
    assert _read(ended.stdout)[1:] == [[text, "=1"] for text in kept]
    assert ended.returncode == 0 and ended.stderr.count(b"\n") == 1
    assert b":3: " in ended.stderr and b"--allow-formulas" in ended.stderr
    allowed = _read(command.output(*words, "--allow-formulas", stdin=data))
    assert [row[0] for row in allowed[1:]] == [text.strip() for text in texts]


def test_an_emptied_row_of_one_column_stays_a_row(command: Command) -> None:
    words = ["replace", "-ex", "--with=", "--column=a"]
    assert _read(command.output(*words, stdin=b"a\nx\ny\n")) == [["a"], [""], ["y"]]
    assert command.run(*words, stdin=b"a,b\nx \n").stdout == b'a,b\n" "\n'


@pytest.mark.parametrize("seed", range(4))
def test_random_json_lines(command: Command, tmp_path: Path, seed: int) -> None:
    rng = random.Random(seed)
    style: dict[str, Any] = {
        "ensure_ascii": seed % 2 == 0,
        "separators": [(",", ":"), (" , ", " : ")][seed // 2],
    }

    def dump(texts: list[str]) -> bytes:
        noise = random.Random(seed)
        records = [
            {_text(noise): [{"text": 1.5e-9}, None], "doc": {"text": text}, "text": _text(noise)}
            for text in texts
        ]
        lines = "".join(json.dumps(record, **style) + "\n" for record in records)
        return lines.encode() * repeats

    repeats = 200 if seed == 0 else 1
    texts = [_text(rng) for _ in range(300)]
    path = tmp_path / "in.jsonl"
    path.write_bytes(dump(texts))
    assert_same(command.output(*UPPER, "--column=doc.text", path), dump([*map(_upper, texts)]))
    assert_same(command.output(*SHA256, "--column=Doc.Text", path), _digests(texts) * repeats)
    last = command.records(*UPPER, "--column=doc.text", path)[-1]
    assert last == {"file": str(path), "line": 300 * repeats, "text": _upper(texts[-1])}


NOTES = b'Notes\nid,text\n1,"the cat\nsat"\n\n2,a dog\ncat,"the cat\nsat"\n'


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("search dog", b"Notes\nid,text\n2,a dog\n"),
        ("search -v cat", b"Notes\nid,text\n2,a dog\n"),
        ("search -c cat", b"2\n"),
        ("search -nb dog", b"6:31:2,a dog\n"),
        ("search -no .at", b"3:cat\n3:sat\n7:cat\n7:sat\n"),
        ("search --color=always dog", b"Notes\nid,text\n2,a \33[01;31m\33[Kdog\33[m\33[K\n"),
        ("dedup", b'Notes\nid,text\n1,"the cat\nsat"\n2,a dog\n'),
        ("dedup --clusters", b"3\t7\n"),
    ],
)
def test_whole_records_are_selected(command: Command, words: str, expected: bytes) -> None:
    assert command.output(*words.split(), "--column=text", stdin=NOTES) == expected


def test_no_match_prints_no_header(command: Command) -> None:
    ended = command.run("search", "id|Notes|2", "--column=text", stdin=NOTES)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, b"", b"")


def test_dedup_keeps_records_without_the_field(command: Command) -> None:
    data = b'{"a":"x"}\n{"b":1}\n{"a":null}\n{"a":"\\u0078"}\n'
    assert command.output("dedup", "--column=a", stdin=data) == data.rpartition(b"{")[0]
    assert command.records("dedup", "--column=a", stdin=data)[1]["record"] == '{"b":1}'


@pytest.mark.parametrize(
    "words",
    [
        r"extract -e (?P<word>\w+)\?",
        "hash",
        "windows --window-bytes=40",
        "minhash --hash-count=2",
        "nearest --candidates=WORDS",
        "dedup",
        r"search card\S",
        "replace -e card --mask *",
    ],
)
def test_a_column_gives_what_its_lines_give(
    command: Command, data_dir: Path, tmp_path: Path, words: str
) -> None:
    rows = _read((data_dir / "corpus/records/banking77.csv").read_bytes())
    rows = [row for row in rows[:500] if "\n" not in row[0]]
    (tmp_path / "words").write_text("my card\nwhere is it\n")
    flags = words.replace("WORDS", str(tmp_path / "words")).split()
    lines = "".join(row[0] + "\n" for row in rows[1:]).encode()
    expected = command.records(*flags, stdin=lines)
    actual = command.records(*flags, "--column=text", stdin=_write(rows))
    for record in expected:
        record["line"] += 1
    for record in expected + actual:
        record.pop("record", None)
        record.pop("offset", None)
    assert expected and actual == expected


def test_bench_sends_the_fields(command: Command) -> None:
    words = ["bench", "search", "-e", "at", "--seconds=0.05", "--warm-up=0", "--request-bytes=20"]
    (report,) = command.records(*words, "--column=text", stdin=gzip.compress(NOTES))
    assert (report["digest"], report["distinct_requests"]) == ("4 matches, sum 32", 2)
    assert ":3: " in command.error(*words, "--column=text", "--step=decode", stdin=NOTES)


def test_several_tables_become_one(command: Command, tmp_path: Path) -> None:
    first, second, other = tmp_path / "1.csv", tmp_path / "2.csv", tmp_path / "3.csv"
    first.write_bytes(b"a,b\nx,1")
    second.write_bytes(BOM + b"title\nA,B\ny,2\nx,3\n")
    other.write_bytes(b"b,a\n4,z\n")
    assert command.output(*UPPER, "--column=a", first, second) == b"a,b\nX,1\nY,2\nX,3\n"
    assert command.output("dedup", "--column=a", first, second) == b"a,b\nx,1\ny,2\n"
    assert command.output("search", "-h", "y", "--column=a", first, second) == b"a,b\ny,2\n"
    message = command.error(*UPPER, "--column=a", first, other, output=b"a,b\nX,1")
    assert "3.csv:1: its format or columns differ" in message
    assert command.output(*SHA256, "--column=a", first, other) == _digests(["x", "z"])


def test_changing_a_table_as_lines_gets_a_warning(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "in.csv"
    path.write_bytes(b"a,b\n")
    ended = command.run(*UPPER, path)
    assert (ended.returncode, ended.stdout) == (0, b"A,B\n") and b"--column" in ended.stderr
    assert command.output(*UPPER, "--format=lines", path) == b"A,B\n"
    assert b"--column" in command.run("dedup", path).stderr
    assert command.output("search", "b", path) == b"a,b\n"


def test_a_slow_pipe_gets_each_record_at_once(command: Command) -> None:
    with command.start("search", "-n", "hit", "--column=b") as running:
        running.send(b'a,b\n1,hit\n2,"half\n')
        assert running.receive() == b"2:1,hit\n"
        running.send(b'a hit"\n')
        assert running.receive() == b'3:2,"half\na hit"\n'
