"""The texts and word lists: seeded, and made once in a folder."""

import base64
import contextlib
import json
import random
import urllib.parse
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from settings import Settings

SOURCES = ("corpus/text/en-sampled.txt", "corpus/text/sherlock.txt")
# Each set of regexes, and the text that it is made for.
RULE_TEXTS = {
    "personal-data": "corpus/logs/apache-access.log",
    "uap-browser": "corpus/user-agents.txt",
}
_FIELDS = (
    r"^(?P<client>\S+) (?P<identity>\S+) (?P<user>\S+) \[(?P<time>[^\]]*)\] "
    r'"(?P<request>[^"]*)" (?P<status>\d{3}) (?P<bytes>\S+) "(?P<referrer>[^"]*)" '
    r'"(?P<agent>[^"]*)"$'
)
# The nine fields of Apache's combined format, in rows of one line and in rows of several.
LOG_FIELDS = {"log-fields": _FIELDS, "log-fields-multiline": "(?m)" + _FIELDS}
LANGUAGES = {"Russian": "corpus/text/ru-sampled.txt", "Chinese": "corpus/text/zh-sampled.txt"}
GENOMES = ("corpus/dna/MT-human.fa", "corpus/dna/chloroplast.fa")
READS = "corpus/dna/reads.fq"
WORD_LISTS = ("words-100", "words-10k", "words-100k")


def draw(items: list[bytes], size: int) -> bytes:
    generator = random.Random(1)
    text = bytearray()
    while len(text) < size:
        text += b"".join(generator.choices(items, k=10_000))
    return bytes(text[:size])


def end_in_line(text: bytes) -> bytes:
    """Keeps the size, so that the text is whole lines and whole rows too."""
    return text[:-2] + b".\n"


def next_letter(letter: int) -> bytes:
    return b"a" if letter == ord("z") else bytes([letter + 1])


class Inputs:
    def __init__(self, data: Path, scratch: Path, settings: Settings) -> None:
        self.data = data
        self.settings = settings
        sizes = (
            settings.text_bytes,
            settings.skew_bytes,
            settings.generated_words,
            settings.most_words,
        )
        self.folder = scratch / "-".join(["inputs", *map(str, sizes)])
        self.folder.mkdir(parents=True, exist_ok=True)

    def prepare(self) -> None:
        """Makes the files that take seconds, side by side."""
        for name in WORD_LISTS:
            self.words(name)
        slow: tuple[Callable[[], Path], ...] = (
            self.text,
            *(partial(self.text_in, name, self.settings.text_bytes) for name in LANGUAGES),
            self.generated_words,
            self.only_matches,
            self.first_letters_changed,
            self.last_letters_changed,
        )
        with ProcessPoolExecutor(len(slow)) as pool:
            for made in [pool.submit(make) for make in slow]:
                made.result()

    def _file(self, name: str, make: Callable[[], bytes]) -> Path:
        path = self.folder / name
        if not path.exists():
            draft = path.with_suffix(".new")
            draft.write_bytes(make())
            draft.replace(path)
        return path

    def _read_words(self, name: str) -> list[bytes]:
        words = (self.data / "patterns" / f"{name}.txt").read_bytes().splitlines()
        return words[: self.settings.most_words]

    def words(self, name: str) -> Path:
        return self._file(name, lambda: b"\n".join(self._read_words(name)) + b"\n")

    def phrases(self, count: int, seed: int) -> Path:
        """Lines of 24 to 32 bytes, of random words. Those of a lower count are the first."""

        def make() -> bytes:
            words, generator = self._read_words("words-100k"), random.Random(seed)
            words = [word for word in words if word.isascii()]
            lines = []
            for _ in range(count):
                phrase = b" ".join(generator.choices(words, k=6)).ljust(32)
                lines.append(phrase[: 24 + int(generator.random() * 9)] + b"\n")
            return b"".join(lines)

        return self._file(f"phrases-{count}-{seed}", make)

    def pattern_sets(self) -> Path:
        """A --patterns-dir with words-10k."""
        (self.folder / "sets").mkdir(exist_ok=True)
        patterns = {"literals": [word.decode() for word in self._read_words("words-10k")]}
        return self._file("sets/words-10k.json", json.dumps(patterns).encode).parent

    def generated_words(self) -> Path:
        """Each is the first half of a real word and the second half of another."""

        def make() -> bytes:
            real = self._read_words("words-100k")
            heads = [word[: len(word) // 2] for word in real]
            tails = [word[len(word) // 2 :] for word in real]
            generator = random.Random(1)
            words: dict[bytes, None] = {}
            while missing := self.settings.generated_words - len(words):
                halves = generator.choices(heads, k=missing), generator.choices(tails, k=missing)
                words |= dict.fromkeys(head + tail for head, tail in zip(*halves, strict=True))
            return b"\n".join(words) + b"\n"

        return self._file("generated-words", make)

    def runs_of_a(self, shortest: int, longest: int) -> Path:
        words = (b"a" * size + b"\n" for size in range(shortest, longest + 1))
        return self._file(f"a-{shortest}-to-{longest}", lambda: b"".join(words))

    def text(self) -> Path:
        """Lines drawn at random from the English corpus, with their own endings."""

        def make() -> bytes:
            lines = [
                line
                for name in SOURCES
                for line in (self.data / name).read_bytes().splitlines(True)
                if line.strip(b"\r\n") and line.endswith(b"\n")
            ]
            return end_in_line(draw(lines, self.settings.text_bytes))

        return self._file("text", make)

    def text_in(self, language: str, size: int) -> Path:
        """Likewise, for English or one of LANGUAGES."""
        if language not in LANGUAGES:
            return self.text() if size == self.settings.text_bytes else self.head(size)

        def make() -> bytes:
            lines = (self.data / LANGUAGES[language]).read_bytes().splitlines(True)
            return end_in_line(draw(lines, size))

        return self._file(f"{language}-{size}", make)

    def over_and_over(self, name: str, text: str) -> Path:
        size = self.settings.skew_bytes
        return self._file(name, lambda: (text.encode() * (size // len(text.encode()) + 1))[:size])

    def rules(self, name: str) -> Path:
        if name in LOG_FIELDS:
            return self._file(name, f"{LOG_FIELDS[name]}\n".encode)
        path = self.data / "patterns" / f"{name}.txt"
        most = self.settings.most_regexes
        return self._file(name, lambda: b"".join(path.read_bytes().splitlines(True)[:most]))

    def text_for_rules(self, name: str) -> Path:
        """Lines drawn at random from the text that the regexes are made for."""
        if name in LOG_FIELDS:
            return self.text_for_rules("personal-data")

        def make() -> bytes:
            lines = (self.data / RULE_TEXTS[name]).read_bytes().splitlines(True)
            return end_in_line(draw(lines, self.settings.text_bytes))

        return self._file(f"text-for-{name}", make)

    def _head(self, size: int) -> bytes:
        with self.text().open("rb") as text:
            return text.read(size)

    def head(self, size: int) -> Path:
        """The start of the text."""
        return self._file(f"text-{size}", lambda: end_in_line(self._head(size)))

    def reads(self) -> Path:
        """Real DNA reads drawn at random, one a line."""

        def make() -> bytes:
            reads = (self.data / READS).read_bytes().splitlines(True)[1::4]
            return draw(reads, self.settings.text_bytes)

        return self._file("reads", make)

    def genomes(self, size: int) -> Path:
        """Stretches of real genomes drawn at random, with nothing between them."""

        def make() -> bytes:
            lines = [
                line for name in GENOMES for line in (self.data / name).read_bytes().splitlines()
            ]
            bases = b"".join(line for line in lines if not line.startswith(b">"))
            return draw([bases[at : at + 1000] for at in range(0, len(bases), 1000)], size)

        return self._file(f"genomes-{size}", make)

    def hex_digits(self) -> Path:
        return self._file("hex", lambda: self._head(self.settings.skew_bytes // 2).hex().encode())

    def base64_digits(self) -> Path:
        size = self.settings.skew_bytes
        return self._file("base64", lambda: base64.b64encode(self._head(size // 4 * 3)))

    def percent_escapes(self) -> Path:
        """No escape lies across a multiple of 8 bytes, so that every layout has valid rows."""

        def make() -> bytes:
            size = self.settings.skew_bytes
            start = self._head(min(size, 1 << 20))
            text = bytearray(urllib.parse.quote(start, safe="").encode()[: len(start)])
            for cut in (6, 7):
                text[cut::8] = text[cut::8].replace(b"%", b"_")
            return bytes(text * (size // len(text)))

        return self._file("percent", make)

    def only_spaces(self, spaces: str) -> Path:
        size, unit = self.settings.skew_bytes, spaces.encode()
        return self._file(f"only-{unit.hex()}", lambda: (unit * (size // len(unit))).ljust(size))

    def only_a(self, size: int) -> Path:
        return self._file(f"only-a-{size}", lambda: b"a" * size)

    def _from_words(self, name: str, change: Callable[[bytes], bytes]) -> Path:
        size = self.settings.skew_bytes
        return self._file(name, lambda: draw([*map(change, self._read_words("words-10k"))], size))

    def only_matches(self) -> Path:
        return self._from_words("only-matches", lambda word: word)

    def first_letters_changed(self) -> Path:
        return self._from_words("first-changed", lambda word: next_letter(word[0]) + word[1:])

    def last_letters_changed(self) -> Path:
        return self._from_words("last-changed", lambda word: word[:-1] + next_letter(word[-1]))

    @contextlib.contextmanager
    def repeated_text(self, copies: int) -> Iterator[Path]:
        """It is removed before the system starts writing it out under other measurements."""
        path = self.folder / f"text-times-{copies}"
        text = self.text().read_bytes()
        try:
            with path.open("wb") as file:
                file.writelines([text] * copies)
            yield path
        finally:
            path.unlink(missing_ok=True)
