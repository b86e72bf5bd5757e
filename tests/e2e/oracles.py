"""Slow, obvious versions of the operations, which share nothing with the server."""

from collections.abc import Sequence

Match = tuple[int, int, int, int]  # Row, pattern, start, end.


def _bits(row: bytes) -> str:
    return "".join(f"{byte:08b}" for byte in row)


def _bytes(bits: str) -> bytes:
    return int(bits or "0", 2).to_bytes(len(bits) // 8, "big")


def add_bytes(row: bytes, delta: int) -> bytes:
    return bytes((byte + delta) % 256 for byte in row)


def shift_bits(row: bytes, delta: int) -> bytes:
    size = 8 * len(row)
    value = int.from_bytes(row, "big")
    value = value >> delta if delta >= 0 else value << min(-delta, size)
    return (value % (1 << size)).to_bytes(len(row), "big")


def rotate_bits(row: bytes, delta: int) -> bytes:
    bits = _bits(row)
    cut = -delta % len(bits) if bits else 0
    return _bytes(bits[cut:] + bits[:cut])


def move_bits(row: bytes, start: int, count: int, delta: int) -> bytes:
    bits = _bits(row)
    return _bytes(
        bits[: start + delta] + bits[start : start + count] + bits[start + delta + count :]
    )


def windows(row: bytes, width: int, base: int = 257, modulus: int = 2**61 - 1) -> list[int]:
    return [
        sum(byte * base ** (width - 1 - i) for i, byte in enumerate(row[at : at + width])) % modulus
        for at in range(len(row) - width + 1)
    ]


def search(rows: Sequence[bytes], literals: Sequence[bytes], kind: str) -> list[Match]:
    """The matches of a kind such as LEFTMOST_FIRST, by row, end, start and pattern."""
    matches = []
    for number, row in enumerate(rows):
        at = 0
        while at < len(row):
            here = [
                (number, pattern, at, at + len(literal))
                for pattern, literal in enumerate(literals)
                if row.startswith(literal, at)
            ]
            if kind == "OVERLAPPING" or not here:
                matches += here
                at += 1
            else:
                matches.append(
                    here[0] if kind == "LEFTMOST_FIRST" else max(here, key=lambda m: m[3])
                )
                at = matches[-1][3]
    return sorted(matches, key=lambda m: (m[0], m[3], m[2], m[1]))
