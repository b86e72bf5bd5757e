"""What the `redact` of examples/ must do, in any language."""

import random
import re
import subprocess
from pathlib import Path

REGEXES = [r"\d{4}", r"[a-zé]+@[a-z.]+"]
WORDS = ["pin", "1290", "55512", "7", "zoé@example.org", "@", "日本", ""]


def check_redact(program: Path, address: str) -> None:
    def run(regexes: list[str], text: str) -> subprocess.CompletedProcess[bytes]:
        command = [program, address, *regexes]
        return subprocess.run(command, input=text.encode(), capture_output=True, timeout=300)

    generator = random.Random(1)
    lines = [" ".join(generator.choices(WORDS, k=generator.randrange(30))) for _ in range(5000)]
    # Several requests' worth, and a line whose reply is over gRPC's default limit.
    lines += ["x" * 1000] * 3000 + ["y" * (5 << 20) + " 1234", "the end"]
    text = "".join(f"{line}\n" for line in lines)
    ended = run(REGEXES, text)
    assert (ended.returncode, ended.stderr) == (0, b"")
    # The look-behind spares Python's engine a quadratic search of the long lines.
    reference = re.compile(f"{REGEXES[0]}|(?<![a-zé]){REGEXES[1]}")
    expected = reference.sub(lambda match: "*" * len(match[0]), text)
    assert ended.stdout.decode().split("\n") == expected.split("\n")

    ended = run(["fine", "(unclosed"], "a line\n")
    assert (ended.returncode, ended.stdout) == (1, b"")
    assert re.match(rb"[A-Z_]+: .*unclosed", ended.stderr), "the ErrorDetail's reason comes first"
