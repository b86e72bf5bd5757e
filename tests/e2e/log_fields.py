"""The Apache log of the test data, and a pattern for the nine fields of its lines."""

import hmac
from pathlib import Path

NINE_FIELDS = (
    r"^(?P<client>\S+) (?P<identity>\S+) (?P<user>\S+) \[(?P<time>[^\]]*)\] "
    r'"(?P<request>[^"]*)" (?P<status>\d{3}) (?P<bytes>\S+) "(?P<referrer>[^"]*)" '
    r'"(?P<agent>[^"]*)"$'
)


def apache_log(data_dir: Path) -> Path:
    return data_dir / "corpus" / "logs" / "apache-access.log"


def pseudonym(key: bytes, value: bytes, prefix: bytes = b"", digits: int = 16) -> bytes:
    return prefix + hmac.new(key, value, "sha256").hexdigest()[:digits].encode()
