"""Stream, EditBits and asyncio."""

import asyncio
import gc
import threading

import pyarrow as pa
import pytest
from proxy import proxy
from samples import WORDS, mapped, texts
from server_process import wait_until

import warpstring as ws
from warpstring import bits, steps

ROWS = texts(40)
OPERATIONS = [
    ("transform", ROWS, steps.upper()),
    ("transform_to_bytes", ROWS),
    ("replace", ROWS, ws.literals(WORDS), "-"),
    ("search", ROWS, "a+"),
    *((name, ROWS, ws.literals({"w": "warp"})) for name in ("contains", "count", "first_label")),
    ("first_pattern", ROWS, "warp"),
    ("hash_windows", ROWS, 3),
    ("edit_distance", ROWS, ROWS[::-1]),
    ("nearest", ROWS, ROWS[:5]),
    ("multiply", [2, None], [3, 4]),
    *((name, ROWS) for name in ("hash", "minhash", "dedup", "duplicated", "duplicates")),
    ("extract", ROWS, r"=(\d+)"),
]


def start_all(runner):
    return [getattr(runner, name)(*arguments) for name, *arguments in OPERATIONS]


def test_all_four_give_the_same_answers(server, whole):
    async def awaited():
        async with ws.AsyncClient(server.address) as client, client.stream() as stream:
            assert await client.is_serving() and await client.info() == whole.info()
            return [await asyncio.gather(*start_all(runner)) for runner in (client, stream)]

    public = {name for name in dir(ws.AsyncStream) if not name.startswith("_")}
    assert public == {name for name, *_ in OPERATIONS}
    expected = start_all(whole)
    with whole.stream() as stream:
        futures = start_all(stream)
    assert [future.result(0) for future in futures] == expected
    assert asyncio.run(awaited()) == [expected, expected]


def test_a_stream_outlives_errors_and_its_window(start_server, whole):
    patterns = ws.literals(WORDS)
    whole.contains(["a"], patterns)  # So the other server gets an id that it does not know.
    with ws.Client(start_server().address).stream() as stream:
        bad = stream.transform(pa.array([None, "zz"]), steps.decode("hex"))
        futures = [stream.count(["warp" * (number % 7)], patterns) for number in range(600)]
        assert bad.exception().row == 1
    assert [future.result(0) for future in futures] == [[number % 7] for number in range(600)]
    assert isinstance(stream.hash(["a"]).exception(), ws.CancelledError)


def test_bit_buffers(whole):
    with whole.bit_buffer(b"\x00\xff", size_bits=24) as buffer:
        assert buffer.apply(bits.move(8, 3, -3), bits.read(0, 24)) == [None, b"\x07\xff\x00"]
        edits = [bits.insert(0, b"\xa0", 4), bits.erase(12, 8), bits.write(12, b"\x81")]
        first, second = buffer.submit(*edits), buffer.submit(bits.read(0, 20), bits.find_one(0, 1))
        assert (first.result(), second.result()) == ([None] * 3, [b"\xa0\x78\x10", 2])
        with pytest.raises(ws.OutOfRangeError) as caught:
            buffer.apply(bits.fill(0, 20, True), bits.read(0, 21))
        assert (caught.value.index, buffer.size_bits, buffer.is_open) == (1, 20, True)
        assert buffer.apply(bits.count_ones(0, 20), bits.find_one(20)) == [7, -1]
    with pytest.raises(ws.AbortedError):
        buffer.apply(bits.read(0, 1))
    with pytest.raises(ws.InvalidArgumentError):
        whole.bit_buffer(size_bits=-1)


def test_a_lost_server_ends_streams(start_server):
    server = start_server()
    client = ws.Client(server.address)
    stream, buffer = client.stream(), client.bit_buffer(b"a")
    server.process.kill()
    server.process.wait()
    with pytest.raises(ws.AbortedError):
        buffer.apply(bits.read(0, 1))
    assert isinstance(stream.hash(["a"]).exception(60), ws.UnavailableError)
    assert not stream.is_open and not buffer.is_open


def test_forgotten_streams_end(whole):
    def readers():
        gc.collect()
        return [thread for thread in threading.enumerate() if thread.name == "warpstring"]

    whole.bit_buffer(b"a").apply(bits.read(0, 1))
    whole.stream().hash(["a"]).result()
    wait_until(lambda: not readers(), "the streams have ended")


def test_asyncio(server):
    async def main():
        async with ws.AsyncClient(server.address, piece_bytes=200) as client:
            assert await client.transform(ROWS, steps.upper()) == mapped(str.upper, ROWS)
            with pytest.raises(ws.InvalidArgumentError, match="row 1"):
                await client.transform([None, "z"], steps.decode("hex"))
            async with client.bit_buffer(size_bits=99) as buffer:
                assert await buffer.apply(bits.fill(3, 9, True), bits.find_one()) == [None, 3]
            assert (buffer.size_bits, buffer.is_open) == (99, False)

    asyncio.run(main())


@pytest.mark.parametrize("piece_bytes", [200, 1 << 20])
def test_cancelling_a_task_cancels_its_calls(server, piece_bytes):
    started, ended = threading.Event(), threading.Event()

    def hold(method, request, context):
        context.add_callback(ended.set)
        started.set()
        ended.wait(60)

    async def main(address):
        client = ws.AsyncClient(address, piece_bytes=piece_bytes, timeout=None)
        task = asyncio.create_task(client.hash(ROWS))
        assert await asyncio.to_thread(started.wait, 60)
        task.cancel()
        assert await asyncio.to_thread(ended.wait, 50)
        assert task.cancelled()

    with proxy(server.address, hold) as address:
        asyncio.run(main(address))
