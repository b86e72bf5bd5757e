"""Many clients at once."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import oracles
import pytest
import xxhash
from api import FORMS, Client, failure, make_rows, pb, read_rows, wait_for_metric
from server_process import PATIENCE_SECONDS, backend_under_test

CLIENTS = 64
LITERALS = [b"ab", b"abc", b"ca"]
FROM_HEX = [{"decode": {"encoding": pb.ENCODING_HEX}}]


def check_transform(client, rows, form, number):
    encoded = [row.hex().encode() for row in rows]
    if number % 8 == 0:
        bad = make_rows([*encoded, b"no"], form)
        detail = failure("INVALID_ARGUMENT", client.call, "Transform", input=bad, steps=FROM_HEX)
        assert detail.row == len(rows)
    else:
        response = client.call("Transform", input=make_rows(encoded, form), steps=FROM_HEX)
        assert read_rows(response.output) == rows


def check_search(client, rows, form, _number):
    found = client.call(
        "Search", input=make_rows(rows, form), patterns={"binary_literals": LITERALS}
    )
    matches = zip(found.rows, found.pattern_ids, found.starts, found.ends, strict=True)
    assert list(matches) == oracles.search(rows, LITERALS, "LEFTMOST_LONGEST")


def check_hash(client, rows, form, number):
    response = client.call("Hash", input=make_rows(rows, form), seed=number % 2)
    assert list(response.values) == [xxhash.xxh3_64_intdigest(row, number % 2) for row in rows]


def check_windows(client, rows, form, _number):
    response = client.call("HashWindows", input=make_rows(rows, form), window_bytes=3)
    assert list(response.values) == [value for row in rows for value in oracles.windows(row, 3)]


def check_multiply(client, rows, _form, number):
    left = list(rows[0])
    response = client.call("Multiply", left=left, right=[number] * len(left))
    assert list(response.products) == [value * number for value in left]


CHECKS = {
    "Transform": check_transform,
    "Search": check_search,
    "Hash": check_hash,
    "HashWindows": check_windows,
    "Multiply": check_multiply,
}


def run_clients(server, rounds):
    """Each client calls each method `rounds` times, at the same moment as all the others."""
    together = threading.Barrier(CLIENTS, timeout=PATIENCE_SECONDS)

    def run(number):
        choices = random.Random(number)
        with Client(server.address) as client:
            try:
                for check in [*CHECKS.values()] * rounds:
                    sizes = [choices.randrange(60) for _ in range(choices.randint(1, 12))]
                    rows = [bytes(choices.choices(b"abc", k=size)) for size in sizes]
                    together.wait()
                    check(client, rows, choices.choice(FORMS), number)
            except threading.BrokenBarrierError:
                pass  # The client that broke it has the error to report.
            except BaseException:
                together.abort()
                raise

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(run, range(CLIENTS)))
    assert server.metrics().total("requests_total") == CLIENTS * len(CHECKS) * rounds


def test_clients_share_launches_and_get_their_own_answers(start_server):
    # Python cannot keep the lanes busy, so it takes a delay to make batches for certain.
    server = start_server("--max-batch-delay-us=300000")
    run_clients(server, rounds=1)
    metrics = server.metrics()
    for method in CHECKS:
        labels = {"method": method, "backend": backend_under_test()}
        launches = metrics.total("batch_requests_count", **labels)
        assert metrics.total("batch_requests_sum", **labels) >= 3 * launches > 0, method


@pytest.mark.parametrize("flags", [(), ("--max-batch-bytes=1KiB", "--cpu-threads=8")])
def test_load_leaves_nothing_behind(start_server, flags):
    server = start_server(*flags)
    run_clients(server, rounds=4)
    for gauge in "queue_bytes", "queue_requests", "unsent_bytes", "cuda_streams_busy":
        wait_for_metric(server, 0, gauge)
