"""Pattern sets that the operator keeps in --patterns-dir."""

import json
import os

import pytest
from api import Client, failure
from operator_files import Volume
from server_process import wait_until

INPUT = {"texts": ["one two", "three"]}
FIRST = {"literals": ["two", "one"], "labels": ["2", "1"]}
SECOND = {"literals": ["three"]}


def encode(patterns):
    return json.dumps(patterns).encode()


@pytest.fixture
def volume(tmp_path):
    files = {"words.json": encode(FIRST), "notes.txt": b"{", ".words.json": b"{"}
    return Volume(tmp_path / "patterns", files)


@pytest.fixture
def server(start_server, volume):
    return start_server(f"--patterns-dir={volume.path}", "--pattern-cache-bytes=0")


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


def search(client, **patterns):
    reply = client.call("Search", input=INPUT, patterns=patterns)
    reply.ClearField("execution")
    return reply


def names(client):
    return [named.name for named in client.call("GetServerInfo").pattern_sets]


def test_name_stands_for_the_set_which_is_never_evicted(server, client):
    reply = search(client, name="words")
    assert (list(reply.pattern_ids), dict(reply.labels)) == ([1, 0], {0: "2", 1: "1"})
    other = search(client, **SECOND)
    failure("NOT_FOUND", search, client, id=other.set_id)
    assert reply == search(client, name="words") == search(client, id=reply.set_id)
    assert reply == search(client, **FIRST)
    assert server.metrics().total("pattern_compile_seconds_count") == 2
    (named,) = client.call("GetServerInfo").pattern_sets
    assert (named.name, named.set_id, named.pattern_count) == ("words", reply.set_id, 2)


def test_bad_names(client):
    for name in ["other", "words.json", "../patterns/words", ".words", "notes"]:
        detail = failure("NOT_FOUND", search, client, name=name)
        assert (detail.reason, detail.field) == ("UNKNOWN_SET_NAME", "patterns.name")
    for extra in [SECOND, {"id": "0"}, {"labels": ["a"]}, {"match_kind": 1}]:
        detail = failure("INVALID_ARGUMENT", search, client, name="words", **extra)
        assert detail.reason == "CONFLICTING_FIELDS"


def test_files_are_added_changed_and_removed(client, volume):
    first, second = search(client, **FIRST), search(client, **SECOND)
    volume.update({"words.json": encode(SECOND), "été.json": encode(FIRST)})

    def has_changed():
        reply = search(client, name="words")
        assert reply in (first, second)
        return reply == second and names(client) == ["words", "été"]

    wait_until(has_changed, "both files are loaded")
    assert search(client, name="été") == first
    volume.update({"words.json": None})
    wait_until(lambda: names(client) == ["été"], "the set is removed")
    failure("NOT_FOUND", search, client, name="words")
    failure("NOT_FOUND", search, client, id=second.set_id)


def test_broken_file_leaves_the_old_set_and_holds_up_no_other(server, client, volume):
    first = search(client, name="words")
    for count, content in enumerate([encode(SECOND)[:-2], b"", encode({"literals": [""]})], 1):
        volume.update({"words.json": content, f"other{count}.json": encode(SECOND)})
        server.wait_for_log(f"not reloaded: the pattern set {volume.path}/words.json: ", count)
        server.wait_for_log(f"] reloaded the pattern set {volume.path}/other{count}.json")
        assert search(client, name="words") == first
    (volume.path / "words.json").write_bytes(encode(SECOND))
    wait_until(lambda: search(client, name="words") != first, "the mended file is loaded")
    assert server.log().count("not reloaded") == 3


def test_lost_folder_leaves_the_sets(server, client, volume):
    volume.path.rename(volume.path.with_name("elsewhere"))
    server.wait_for_log("cannot list it: No such file")
    assert search(client, name="words").total == 2
    Volume(volume.path, {"back.json": encode(SECOND)})
    wait_until(lambda: names(client) == ["back"], "the new folder is loaded")
    assert server.log().count("cannot list it") == 1


def test_bad_folder_stops_the_start(refused_start, volume):
    status, log = refused_start(f"--patterns-dir={volume.path}/none")
    assert status == 1 and f"--patterns-dir {volume.path}/none: cannot list it" in log
    volume.update({"bad.json": encode({"literalz": ["a"]})})
    status, log = refused_start(f"--patterns-dir={volume.path}")
    assert status == 1 and f"{volume.path}/bad.json: " in log and "literalz" in log
    volume.update({"bad.json": None, os.fsdecode(b"\xff.json"): encode(FIRST)})
    status, log = refused_start(f"--patterns-dir={volume.path}", "--log-format=json")
    assert status == 1 and "name is not UTF-8" in log
