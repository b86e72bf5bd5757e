"""The command with pattern sets that the server has loaded."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import BOM, Command
from server_process import Server

PETS = ["cat", "category", "dög"]
TEXT = BOM + "a cat\r\nnone\ncategory dög\n\nCAT".encode()


@pytest.fixture
def command(bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path) -> Command:
    folder = tmp_path / "sets"
    folder.mkdir()
    (folder / "pets.json").write_text(json.dumps({"literals": PETS}))
    labelled = {"literals": ["cat", "dög"], "labels": ['fe"line', "canine"]}
    (folder / "kinds.json").write_text(json.dumps(labelled))
    return Command(bin_dir, start_server(f"--patterns-dir={folder}").address)


def test_a_set_gives_what_its_patterns_give(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "text"
    path.write_bytes(TEXT)
    for flags in "", "-nb", "-ob", "-v", "-c", "-l", "--json", "-o --json":
        for steps in [], ["--step=lower=ascii"]:
            words = ["search", *flags.split(), *steps]
            expected = command.output(*words, "-F", "\n".join(PETS), path)
            assert expected and command.output(*words, "--set=pets", path) == expected, words
    assert command.run("search", "--set=pets", stdin=b"bird\n").returncode == 1


def test_json_has_the_labels(command: Command) -> None:
    matches = command.records("search", "--set=kinds", "-o", stdin=TEXT)
    assert [match["label"] for match in matches] == ['fe"line', 'fe"line', "canine"]
    (line,) = command.records("search", "--set=kinds", stdin="dög".encode())
    assert line["matches"] == [{"text": "dög", "start": 0, "end": 4, "label": "canine"}]


def test_a_line_that_is_not_utf8_gets_a_warning(command: Command) -> None:
    text = b"none\nd\xf6g cat\n\xff\n"
    ended = command.run("search", "--set=pets", stdin=text)
    assert (ended.returncode, ended.stdout) == (0, b"d\xf6g cat\n")
    assert ended.stderr.count(b"\n") == 1 and b":2: the line is not UTF-8" in ended.stderr
    assert command.output("search", "--set=pets", "--binary", stdin=text) == ended.stdout


def test_an_unknown_name_is_refused_before_any_input(command: Command) -> None:
    with command.start("search", "--set=birds") as running:
        status, message = running.wait()
    assert status == 2 and "birds" in message


def test_info_lists_the_sets(command: Command) -> None:
    (info,) = command.records("info")
    sets = info["pattern_sets"]
    assert [(found["name"], found["pattern_count"]) for found in sets] == [
        ("kinds", 2),
        ("pets", 3),
    ]
    lines = command.output("info").decode().splitlines()
    assert f"pattern set pets: 3 patterns, id {sets[1]['set_id']}" in lines
