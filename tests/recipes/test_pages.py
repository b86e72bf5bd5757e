"""A page that is wrong must fail its test."""

from pathlib import Path

import pytest
from pages import Reader


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```sh\necho 1\n```\n\n```text\n2\n```\n", "gave\n.*1"),
        ("```sh\necho unshown\n```\n", "gave\n.*unshown"),
        ("```sh\nfalse\ntrue\n```\n", "status 1"),
        ("```sh\ntrue\n```\n\n```sh\nfalse | cat\n```\n", "status 1 from\n.*false"),
        ("```sh\ntrue\n```\n\n```python\nnever_run()\n```\n", "neither commands"),
        ("Only prose.\n", "no commands"),
    ],
)
def test_a_wrong_page_fails(reader: Reader, tmp_path: Path, markdown: str, complaint: str) -> None:
    (tmp_path / "page.md").write_text(markdown)
    with pytest.raises((AssertionError, ValueError), match=complaint):
        reader.follow(str(tmp_path / "page.md"))
