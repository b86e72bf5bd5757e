"""Follows each page of docs/recipes/, and judges its results without Warpstring.

A recipe that starts from a sample is followed twice: with that, and with larger input in its place.
"""

import csv
import gzip
import hmac
import io
import json
import random
import re
import unicodedata
from collections import Counter
from pathlib import Path

import pyarrow.parquet
from pages import ROOT, Reader
from server_process import Metrics

EMAIL = r"[\w.+-]+(?:@|%40)[\w-]+(?:\.[\w-]+)+"


def json_lines(text: str) -> list[dict]:
    return [json.loads(line) for line in text.split("\n") if line]


def test_every_recipe_is_tested() -> None:
    for page in (ROOT / "docs" / "recipes").iterdir():
        assert f'follow("recipes/{page.name}")' in Path(__file__).read_text()


def check_logs(reader: Reader) -> None:
    key = reader.read("secret.key").strip().encode()

    def pseudonym(prefix: str, value: str) -> str:
        return prefix + hmac.new(key, value.encode(), "sha256").hexdigest()[:12]

    def redacted(line: str) -> str:
        client, identity, user, rest = line.split(" ", 3)
        rest = re.sub(EMAIL, lambda found: pseudonym("mail-", found[0]), rest, flags=re.ASCII)
        rest = re.sub(r'(?i)([?&](token|password|api_key)=)[^&\s"]+', r"\1REDACTED", rest)
        user = "-" if user == "-" else "REDACTED"
        return f"{pseudonym('ip-', client)} {identity} {user} {rest}"

    lines = reader.read("access.log").splitlines()
    safe = reader.read("safe.log").splitlines()
    assert safe == [redacted(line) for line in lines]
    assert len({line.split()[0] for line in safe}) == len({line.split()[0] for line in lines})
    found = map(re.compile(reader.read("combined.txt").strip(), re.ASCII).search, safe)
    assert json_lines(reader.read("requests.jsonl")) == [m.groupdict() for m in found if m]


def test_logs(reader: Reader) -> None:
    reader.follow("recipes/logs.md")
    check_logs(reader)


def test_logs_on_a_real_log(reader: Reader, data_dir: Path) -> None:
    log = (data_dir / "corpus/logs/apache-access.log").read_bytes()
    reader.follow("recipes/logs.md", {"access.log": log + b'::1 - - "cut off\n'})
    check_logs(reader)


def check_user_agents(reader: Reader, counts: str) -> None:
    rules = [re.compile(rule, re.ASCII) for rule in reader.read("browsers.txt").splitlines()]
    expected, browsers = [], Counter()
    for visit in csv.DictReader(io.StringIO(reader.read("visits.csv"))):
        match = next(filter(None, (rule.search(visit["user_agent"]) for rule in rules)), None)
        browser, version, *_ = (*(match.groups() if match else ()), None, None)
        if match:
            browsers["null" if browser is None else browser] += 1
        expected.append([visit["visit"], "Other" if browser is None else browser, version or ""])
    assert list(csv.reader(io.StringIO(reader.read("tagged.csv"))))[1:] == expected
    assert {name: int(n) for n, name in re.findall(r" *(\d+) (.*)\n", counts)} == browsers


def test_user_agents(reader: Reader) -> None:
    check_user_agents(reader, reader.follow("recipes/user-agents.md")[0])


def test_user_agents_with_real_rules(reader: Reader, data_dir: Path) -> None:
    agents = (data_dir / "corpus/user-agents.txt").read_text().splitlines()
    table = io.StringIO()
    csv.writer(table).writerows([("visit", "user_agent"), *enumerate(agents)])
    own_files = {
        "visits.csv": table.getvalue().encode(),
        "browsers.txt": (data_dir / "patterns/uap-browser.txt").read_bytes(),
    }
    check_user_agents(reader, reader.follow("recipes/user-agents.md", own_files)[0])


def test_moderation(reader: Reader) -> None:
    reader.follow("recipes/moderation.md")

    words = reader.read("words.txt").splitlines()
    banned = re.compile(rf"\b(?:{'|'.join(words)})\b", re.IGNORECASE)

    def moderated(message: str) -> str:
        masked = banned.sub(lambda found: "*" * len(found[0]), message)
        letters = unicodedata.normalize("NFKD", masked)
        plain = "".join(c for c in letters if unicodedata.category(c) not in ("Cf", "Mn"))
        return "[held for review]" if banned.search(" ".join(plain.split())) else masked

    pieces = [
        *words,
        "Idiots",
        "SCAM!",
        "scampi",
        "sc\u200bam",
        "ídiot",
        "ｓｃａｍ",
        "free",
        "money",
    ]
    pieces += ["", "hello", "привет", "é", "(numpty)", "scam_", "🙂"] * 3
    generator = random.Random(1)
    messages = [" ".join(generator.choices(pieces, k=generator.randrange(6))) for _ in range(2000)]
    (reader.folder / "chat.txt").write_text("".join(f"{message}\n" for message in messages))
    [printed] = reader.run("WARPSTRING_SERVER=127.0.0.1:50061 python moderate.py < chat.txt")
    assert printed.splitlines() == [moderated(message) for message in messages]


def check_dedup(reader: Reader) -> None:
    """Compares exact Jaccard similarities, none of which may be so close that an estimate errs."""
    kept: dict[str, set[str]] = {}
    corpus = gzip.decompress((reader.folder / "corpus.jsonl.gz").read_bytes()).decode()
    for record in corpus.splitlines():
        text = " ".join(json.loads(record)["text"].casefold().split())
        shingles = {text[start : start + 24] for start in range(len(text) - 23)}
        shared = ((len(shingles & other), len(other)) for other in kept.values())
        nearest = max((both / (len(shingles) + size - both) for both, size in shared), default=0)
        assert not 0.7 < nearest < 0.9
        if nearest < 0.8:
            kept[record] = shingles
    assert 1 < len(kept) < len(corpus.splitlines())
    assert reader.run("zstd -dc unique.jsonl.zst")[0].splitlines() == list(kept)


def test_dedup(reader: Reader) -> None:
    reader.follow("recipes/dedup.md")
    check_dedup(reader)


def test_dedup_on_random_documents(reader: Reader) -> None:
    generator = random.Random(1)
    words = ["".join(generator.choices('abcdéß"\\日', k=5)) for _ in range(500)]
    originals = [" ".join(generator.choices(words, k=80)) for _ in range(100)]
    edits = [str, str.upper, lambda text: text.replace(" ", "\n "), lambda text: text + " More"]
    edits.append(lambda text: text[: len(text) // 3])
    records = [
        json.dumps(
            {"text": generator.choice(edits)(generator.choice(originals)), "id": number},
            ensure_ascii=number % 2 == 0,
        )
        for number in range(400)
    ]
    reader.follow("recipes/dedup.md", {"corpus.jsonl": "\n".join([*records, ""]).encode()})
    check_dedup(reader)


def test_genome(reader: Reader) -> None:
    reader.follow("recipes/genome.md")
    reader.run(
        "sourmash sketch dna -p k=31,scaled=100 --name-from-first"
        " reference.fa strain.fa other.fa -o their-genomes.sig",
        "sourmash sketch dna -p k=31,scaled=100,abund --name reads reads.fq.gz -o their-reads.sig",
    )
    for file in ("genomes.sig", "reads.sig"):
        ours, theirs = (
            [(entry["name"], entry["signatures"]) for entry in json.loads(reader.read(name))]
            for name in (file, f"their-{file}")
        )
        assert ours == theirs


def test_spark(reader: Reader) -> None:
    reader.follow("recipes/spark.md")

    def cleaned(text: str) -> str:
        text = re.sub(r"</?[a-zA-Z][^>]*>", "", unicodedata.normalize("NFKC", text))
        return " ".join(re.sub(EMAIL, "[EMAIL]", text).split())

    before, after = (
        pyarrow.parquet.read_table(reader.folder / name).sort_by("id").to_pydict()
        for name in ("reviews", "cleaned")
    )
    assert after["id"] == before["id"]
    assert after["text"] == [text and cleaned(text) for text in before["text"]]

    pages = reader.run(*(f"curl -sf 127.0.0.1:947{n}/metrics" for n in (1, 2, 3)))
    rows = [Metrics(page).total("rows_total", method="Transform") for page in pages]
    assert sum(count > 0 for count in rows) > 1, rows
