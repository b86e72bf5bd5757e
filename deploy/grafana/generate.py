"""Prints dashboard.json: python3 deploy/grafana/generate.py > deploy/grafana/dashboard.json

It needs the grafana-foundation-sdk that scripts/environments/deploy.yml pins. No query uses a
recording rule, so the dashboard works without deploy/prometheus/rules.yml.
"""

import itertools
import json

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from panels import DATA_SOURCE, graph, heat_map, number

Panels = list[Builder[model.Panel]]

JOB = 'job=~".*warpstring.*"'
INSTANCE = 'instance=~"$instance"'
METHOD = 'method=~"$method"'
UP = f"up{{{JOB}, {INSTANCE}}}"
HAS_GPU = 'device!=""'
EACH_GPU = "{{instance}}, GPU {{device}}"
# The codes of the alert WarpstringServerErrors.
SERVER_FAULTS = "INTERNAL|UNKNOWN|DATA_LOSS|ABORTED"
NO_GPU = "No GPU"
NO_CALLS = "No calls"
ALL_METHODS = " Covers all methods."


def series(name: str, *matchers: str) -> str:
    """A metric of the chosen instances."""
    return f"warpstring_{name}{{{', '.join([INSTANCE, *matchers])}}}"


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def rate(name: str, *matchers: str, by: str = "") -> str:
    return total(f"rate({series(name, *matchers)}[$__rate_interval])", by)


def ratio(part: str, whole: str) -> str:
    """Has no value, rather than NaN, while the whole is 0."""
    return f"{part} / ({whole} > 0)"


def mean(histogram: str, *matchers: str, by: str = "") -> str:
    return ratio(
        rate(f"{histogram}_sum", *matchers, by=by), rate(f"{histogram}_count", *matchers, by=by)
    )


def quantile(fraction: float, histogram: str, *matchers: str, by: str = "") -> str:
    """The comparison drops the NaN of a window without observations."""
    buckets = rate(f"{histogram}_bucket", *matchers, by=f"le, {by}" if by else "le")
    return f"histogram_quantile({fraction}, {buckets}) >= 0"


def quantiles(histogram: str, *matchers: str) -> dict[str, str]:
    return {f"p{n}": quantile(n / 100, histogram, *matchers) for n in (50, 95, 99)}


def share_of_calls(codes: str) -> str:
    calls = rate("requests_total", METHOD)
    return ratio(rate("requests_total", METHOD, f'code=~"{codes}"'), calls)


def is_it_up() -> Panels:
    return [
        number(
            "Replicas up",
            "Replicas that answered the last scrape. Red at 0: the service is down, or "
            "Prometheus cannot reach it.",
            total(UP),
            unit="none",
            empty="No targets",
            color="red",
            steps={1: "green"},
        ),
        number(
            "Replicas down",
            "Replicas that Prometheus knows of but could not scrape. Above 0 for a moment "
            "during a rollout; if it stays, look at that replica's log.",
            total(f"1 - {UP}"),
            unit="none",
            empty="No targets",
            color="green",
            steps={1: "red"},
        ),
        number(
            "GPUs working",
            "GPUs that serve calls, over all replicas. It should equal the cards that you gave "
            "them. 'No GPU' means that no replica that is up has opened one.",
            total(series("device_healthy")),
            unit="none",
            empty=NO_GPU,
            color="red",
            steps={1: "green"},
        ),
        number(
            "GPUs failed",
            "GPUs lost to a fault. Their work goes to the replica's other GPUs, if any, and the "
            "CPU until it is restarted, so anything above 0 needs action.",
            total(f"1 - {series('device_healthy')}"),
            unit="none",
            empty=NO_GPU,
            color="green",
            steps={1: "red"},
        ),
        number(
            "Server errors",
            "The share of calls that failed through the server's own fault, which should be 0. "
            "Bad requests and a full queue do not count: see 'What fails?'.",
            share_of_calls(SERVER_FAULTS),
            unit="percentunit",
            empty=NO_CALLS,
            color="green",
            steps={0.001: "orange", 0.01: "red"},
        ),
        number(
            "Versions",
            "Replicas on each version of the server. More than one version means a rollout "
            "that is under way or stuck.",
            total(series("build_info"), by="version"),
            unit="none",
            legend="{{version}}",
        ),
        graph(
            "Calls by replica",
            "Even lines mean that clients balance well. A replica at 0 beside busy ones has not "
            "been found by the clients, or a proxy balances connections rather than calls.",
            {"{{instance}}": rate("requests_total", METHOD, by="instance")},
            unit="reqps",
            width=12,
        ),
        graph(
            "Uptime",
            "Time since each replica started. A drop to 0 is a restart, a saw-tooth is a crash "
            "loop, and a gap is a replica that was down.",
            {"{{instance}}": f"time() - {series('process_start_time_seconds')}"},
            unit="s",
            width=12,
        ),
    ]


def how_fast() -> Panels:
    return [
        graph(
            "Calls",
            "Calls answered each second, failed ones included. The methods are stacked, so the "
            "top edge is the total.",
            {"{{method}}": rate("requests_total", METHOD, by="method")},
            unit="reqps",
            stacked=True,
        ),
        graph(
            "Throughput",
            "Bytes of rows taken in and of results made, by the back end that did the work. "
            "Under --backend auto, input on cpu is normal: each request goes where it costs "
            "least. Trouble shows in 'Fallbacks to the CPU' and 'GPU health'.",
            {
                "in, {{backend}}": f"{rate('input_bytes_total', METHOD, by='backend')} > 0",
                "out, {{backend}}": f"{rate('output_bytes_total', METHOD, by='backend')} > 0",
            },
            unit="Bps",
            empty=NO_CALLS,
        ),
        graph(
            "Rows",
            "Rows processed each second, stacked by method. Divide by the calls for the rows in "
            "a call: a few rows a call spend most of their time in gRPC.",
            {"{{method}}": rate("rows_total", METHOD, by="method")},
            unit="rowsps",
            stacked=True,
        ),
        graph(
            "Latency",
            "From a request's arrival until its reply is ready, without the network. If p99 "
            "rises alone, a few requests are large; if all rise, look at the queue time.",
            quantiles("request_duration_seconds", METHOD),
            unit="s",
            empty=NO_CALLS,
        ),
        graph(
            "Latency by method, p99",
            "One call in 100 takes longer than this. It shows which method is behind a rise in "
            "the overall latency.",
            {"{{method}}": quantile(0.99, "request_duration_seconds", METHOD, by="method")},
            unit="s",
            empty=NO_CALLS,
        ),
        heat_map(
            "Latency heat map",
            "Calls each second in each band of latency. Two separate bands are two kinds of "
            "call, such as small and large, or GPU and CPU, which quantiles would blur.",
            rate("request_duration_seconds_bucket", METHOD, by="le"),
            bucket_unit="s",
        ),
    ]


def how_full() -> Panels:
    streams = series("cuda_streams", HAS_GPU)
    busy = f"avg_over_time({series('cuda_streams_busy', HAS_GPU)}[$__rate_interval])"
    # As in the alert WarpstringGpuSaturated.
    for_large_jobs = f"{streams} - ({streams} >= bool 3)"
    return [
        graph(
            "Requests in a batch",
            "The mean. It is 1 on an idle server, and grows as requests gather behind busy "
            "streams. Only requests with the same steps and patterns share a batch.",
            {"{{method}}, {{backend}}": mean("batch_requests", METHOD, by="method, backend")},
            unit="short",
            empty=NO_CALLS,
            width=6,
        ),
        graph(
            "Bytes in a batch",
            "The mean input of a batch. Near --max-batch-bytes, batches are full and more load "
            "will wait. A few KiB on cuda do not repay a launch.",
            {"{{method}}, {{backend}}": mean("batch_bytes", METHOD, by="method, backend")},
            unit="bytes",
            empty=NO_CALLS,
            width=6,
        ),
        graph(
            "Requests in the queue",
            "Requests that wait or run at the moment of each scrape. A line that keeps climbing "
            "is a replica that gets more than it can do." + ALL_METHODS,
            {"{{instance}}": series("queue_requests")},
            unit="short",
            width=6,
        ),
        graph(
            "Bytes in the queue",
            "Queued requests count against --max-queue-bytes (1 GiB by default), and unsent "
            "results against --max-unsent-bytes (2 GiB). At either limit, calls get "
            "UNAVAILABLE. High unsent bytes mean clients that read slowly. Arriving messages "
            "count against --max-receive-bytes (2 GiB)." + ALL_METHODS,
            {
                "arriving, {{instance}}": series("receive_bytes"),
                "queued, {{instance}}": series("queue_bytes"),
                "unsent, {{instance}}": series("unsent_bytes"),
            },
            unit="bytes",
            width=6,
        ),
        graph(
            "GPU streams busy",
            "Each GPU's busy streams, sampled at each scrape, as a share of those that take "
            "large jobs: of three or more, one is kept for small jobs. Near 100%, the GPU has no "
            "room and requests wait." + ALL_METHODS,
            {EACH_GPU: f"clamp_max({ratio(busy, for_large_jobs)}, 1)"},
            unit="percentunit",
            empty=NO_GPU,
            width=6,
        ).max(1),
        graph(
            "GPU memory",
            "What is held on each GPU, the pool's free blocks included, beside the limit "
            "(--max-device-bytes). A batch that does not fit runs on the CPU." + ALL_METHODS,
            {
                f"held, {EACH_GPU}": series("device_memory_bytes", HAS_GPU),
                f"limit, {EACH_GPU}": series("device_memory_limit_bytes", HAS_GPU),
            },
            unit="bytes",
            empty=NO_GPU,
            width=6,
        ),
        graph(
            "Host memory",
            "Each replica's resident memory, which must stay under its container's limit, and "
            "the part of it that cached pattern sets hold (--pattern-cache-bytes)." + ALL_METHODS,
            {
                "resident, {{instance}}": series("process_resident_memory_bytes"),
                "patterns, {{instance}}": series("pattern_cache_bytes"),
            },
            unit="bytes",
            width=6,
        ),
        graph(
            "CPU cores in use",
            "CPU time each second. A line that is flat at the container's limit means that "
            "the CPU is the bottleneck, even on a replica with a GPU." + ALL_METHODS,
            {"{{instance}}": rate("process_cpu_seconds_total", by="instance")},
            unit="short",
            width=6,
        ),
    ]


def where_the_time_goes() -> Panels:
    hits = rate("pattern_cache_hits_total")
    misses = rate("pattern_cache_misses_total")
    calls = rate("request_duration_seconds_count", METHOD)
    in_calls = rate("request_duration_seconds_sum", METHOD)
    in_queue = rate("queue_duration_seconds_sum", METHOD)
    return [
        graph(
            "A call's time",
            "The mean call, split into its wait for a first batch and the rest: decoding, "
            "compiling, running and encoding. More replicas shorten the wait, but not the rest.",
            {
                "waiting": ratio(in_queue, calls),
                "working": ratio(f"({in_calls} - {in_queue})", calls),
            },
            unit="s",
            empty=NO_CALLS,
            width=6,
            stacked=True,
        ),
        graph(
            "Queue time",
            "How long a request waits for its first batch. It is microseconds on an idle "
            "server, and is the first thing to rise under too much load.",
            quantiles("queue_duration_seconds", METHOD),
            unit="s",
            empty=NO_CALLS,
            width=6,
        ),
        graph(
            "Queue time by replica",
            "The mean, which autoscaling follows. If all lines are high, add replicas. If one "
            "is, that replica has more than its share or has lost a GPU.",
            {"{{instance}}": mean("queue_duration_seconds", METHOD, by="instance")},
            unit="s",
            empty=NO_CALLS,
            width=6,
        ),
        graph(
            "Compute time of a batch",
            "Time in kernels on a GPU, or in a worker on the CPU. Long batches keep small "
            "requests waiting; a lower --max-batch-bytes shortens them." + ALL_METHODS,
            quantiles("stage_duration_seconds", 'stage="compute"'),
            unit="s",
            empty=NO_CALLS,
            width=6,
        ),
        graph(
            "GPU stages",
            "Seconds spent each second in each stage, summed over the replicas with a GPU, their "
            "CPU batches included. If upload and download outweigh compute, copies are the "
            "limit: chain steps in one call, or ask for a smaller report." + ALL_METHODS,
            {
                "{{stage}}": total(
                    f"rate({series('stage_duration_seconds_sum')}[$__rate_interval])"
                    f" and on (job, instance) {series('device_healthy')}",
                    by="stage",
                )
            },
            unit="s",
            empty=NO_GPU,
            stacked=True,
        ),
        graph(
            "Pattern cache hits",
            "The share of lookups that found their pattern set compiled. If it stays low, "
            "clients change their patterns on every call, or --pattern-cache-bytes is too "
            "small." + ALL_METHODS,
            {"hits": ratio(hits, f"({hits} + {misses})")},
            unit="percentunit",
            empty="No lookups",
        ).max(1),
        graph(
            "Pattern compile time",
            "How long a new pattern set takes to compile. The calls that need it wait this "
            "long, once on each replica." + ALL_METHODS,
            quantiles("pattern_compile_seconds"),
            unit="s",
            empty="No compiles",
        ),
    ]


def what_fails() -> Panels:
    def failures(by: str) -> str:
        return rate("requests_total", METHOD, 'code!="OK"', by=by) + " > 0"

    others = f"OK|UNAVAILABLE|DEADLINE_EXCEEDED|{SERVER_FAULTS}"
    return [
        graph(
            "Failed share, by cause",
            "Server faults need a look at the log. Refusals (a full queue or a drain) and missed "
            "deadlines call for capacity. The rest are the clients': bad, oversized, "
            "unauthenticated or cancelled calls.",
            {
                "server fault": share_of_calls(SERVER_FAULTS),
                "refused": share_of_calls("UNAVAILABLE"),
                "deadline": share_of_calls("DEADLINE_EXCEEDED"),
                "client": ratio(
                    rate("requests_total", METHOD, f'code!~"{others}"'),
                    rate("requests_total", METHOD),
                ),
            },
            unit="percentunit",
            empty=NO_CALLS,
            width=12,
            stacked=True,
        ),
        graph(
            "Failures by method and code",
            "Failed calls each second. A little NOT_FOUND is normal when a replica starts: "
            "clients send their patterns again.",
            {"{{method}}, {{code}}": failures("method, code")},
            unit="reqps",
            empty="No failures",
            width=12,
        ),
        graph(
            "Failures by replica",
            "Failed calls each second. Failures on one replica point at that replica or its "
            "node; on all, at the clients or the load.",
            {"{{instance}}": failures("instance")},
            unit="reqps",
            empty="No failures",
        ),
        graph(
            "Fallbacks to the CPU",
            "Pieces of requests that the GPU handed to the CPU. Results are the same, but "
            "slower. long_row is the data's shape, the regex reasons a pattern that does not suit "
            "a GPU, device_memory a limit that is too low, and device_fault a lost GPU."
            + ALL_METHODS,
            {
                "{{reason}}": total(
                    f"rate({series('cpu_fallbacks_total')}[$__rate_interval])"
                    f" and on (job, instance) {series('device_healthy')}",
                    by="reason",
                )
            },
            unit="ops",
            empty=NO_GPU,
        ),
        graph(
            "GPU health",
            "1 while a GPU works, and 0 from a fault until its replica is restarted.",
            {EACH_GPU: series("device_healthy")},
            unit="none",
            empty=NO_GPU,
        )
        .max(1)
        .decimals(0),
    ]


def label_variable(label: str, selector: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATA_SOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        # Not the list of values, which would miss a replica that starts while the page is open.
        .all_value(".+")
        .current(model.VariableOption(selected=True, text=["All"], value=["$__all"]))
    )


def build() -> model.Dashboard:
    board = (
        dashboard.Dashboard("Warpstring")
        .uid("warpstring")
        .description("Is it up, how fast, how full, where does the time go, and what fails.")
        .tags(["warpstring"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        # From `up`, so that a replica that is down can be chosen too.
        .with_variable(label_variable("instance", f"up{{{JOB}}}"))
        .with_variable(label_variable("method", series("request_duration_seconds_count")))
    )
    ids = itertools.count(1)
    for title, panels in {
        "Is it up?": is_it_up(),
        "How fast?": how_fast(),
        "How full?": how_full(),
        "Where does the time go?": where_the_time_goes(),
        "What fails?": what_fails(),
    }.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            panel.build().id_val = next(ids)
            board.with_panel(panel)
    return board.build()


if __name__ == "__main__":
    print(json.dumps(build(), cls=JSONEncoder, indent=2, sort_keys=True))
