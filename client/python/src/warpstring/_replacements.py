"""What takes a match's place. With a `group`, only that capture group of the match is replaced."""

from dataclasses import dataclass, field

from . import _wire
from ._errors import checked_text


@dataclass(frozen=True)
class Replacement:
    """From `text`, `rewrite`, `mask` or `pseudonym`."""

    _encoded: bytes = field(repr=False)  # It may hold a key.
    _is_text: bool = field(default=True, repr=False)


def text(value: str | bytes, *, group: int = 0) -> Replacement:
    """Inserted as it is."""
    if isinstance(value, str):
        checked_text(value, "the replacement")
        return Replacement(_wire.encode("Replacement", text=value, group=group))
    if isinstance(value, bytes):
        return Replacement(_wire.encode("Replacement", data=value, group=group), False)
    raise TypeError(f"a replacement must be str, bytes or Replacement, not {type(value).__name__}")


def rewrite(template: str, *, group: int = 0) -> Replacement:
    r"""As in RE2: \0 stands for the match, \1 to \9 for its groups, and \\ for a backslash."""
    checked_text(template, "the template")
    return Replacement(_wire.encode("Replacement", rewrite=template, group=group))


def mask(text: str = "*", *, group: int = 0) -> Replacement:
    """Repeated for each character."""
    checked_text(text, "the mask")
    return Replacement(_wire.encode("Replacement", mask=text, group=group))


def pseudonym(key: bytes, *, prefix: str = "", hex_digits: int = 16, group: int = 0) -> Replacement:
    """The prefix and the start of the match's HMAC-SHA256, so that equal values stay equal."""
    checked_text(prefix, "the prefix")
    fields = {"key": _wire.checked_key(key), "prefix": prefix, "hex_digits": hex_digits}
    return Replacement(_wire.encode("Replacement", pseudonym=fields, group=group))
