"""`sluice load`: what it counts is what the server did."""

import json

import pytest

from harness import run, shared_file

LISTENERS = {"udp": "native", "tcp": "native", "http": "http", "redis": "redis"}


def load(server, transport, *flags):
    return run("load", "--server", server.address[LISTENERS[transport]], "--transport", transport, *flags)


def figures(server, transport, *flags):
    done = load(server, transport, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("transport", LISTENERS)
def test_each_key_is_admitted_its_capacity(serve, transport):
    server = serve()
    got = figures(server, transport, "--keys", 150, "--distribution", "sequential", "--decisions", 150 * 40,
                  *(["--batch", 10] if LISTENERS[transport] == "native" else []))
    assert (got["admitted"], got["throttled"], got["lost"]) == (150 * 36, 150 * 4, 0)
    assert 0 < got["p50_us"] <= got["p99_us"] <= got["max_us"] and got["decisions_per_second"] > 0
    stats = server.stats()
    assert (stats["admitted"], stats["throttled"], stats["buckets_live"]) == (150 * 36, 150 * 4, 150 + 2)


@pytest.mark.parametrize("flags", [[], ["--no-offload"]])
def test_every_reply_to_many_datagrams_in_flight_is_counted(serve, flags):
    server = serve()
    got = figures(server, "udp", "--keys", 20_000, "--distribution", "sequential", "--batch", 5, "--decisions", 20_000,
                  "--connections", 1, "--depth", 32, *flags)
    assert (got["admitted"], got["lost"], server.stats()["admitted"]) == (20_000, 0, 20_000)


@pytest.mark.parametrize("flags, gso, gro", [
    ([], "on", "on"), (["--no-offload"], "off", "off"),
    (["--batch", 30], "off", "on"),  # frames of over 1,400 bytes are sent one at a time
])
def test_a_run_over_udp_says_whether_it_had_offload(serve, flags, gso, gro):
    server = serve()
    got = figures(server, "udp", "--decisions", 100, *flags)
    assert (got["gso"], got["gro"]) == (gso == "on", gro == "on")
    text = load(server, "udp", "--decisions", 100, *flags).stdout
    assert f"UDP offload: {gso} for sending (GSO), {gro} for receiving (GRO)\n" in text
    assert "offload" not in load(server, "tcp", "--decisions", 100).stdout


def test_the_distributions_differ_as_their_names_say(serve):
    def after(distribution):
        server = serve()
        got = figures(server, "tcp", "--keys", 10_000, "--distribution", distribution, "--decisions", 5000)
        return got["throttled"], sorted(shard["buckets_live"] for shard in server.stats()["shards"])

    throttled, by_shard = after("uniform")
    assert throttled == 0 and by_shard[0] > 0
    assert after("zipf")[0] > 0
    assert after("hot")[1][0] == 0


def test_an_open_loop_keeps_to_its_schedule(serve):
    got = figures(serve(), "tcp", "--keys", 1000, "--batch", 1, "--rate", 1000, "--seconds", 0.2)
    assert 0 < got["decisions"] and 199 <= got["decisions"] + got["lost"] + got["unsent"] <= 201


@pytest.mark.parametrize("transport, flags, cause", [
    ("tcp", ["--policy", "Nope"], "policy"), ("redis", ["--policy", "Nope"], "policy"),
    ("udp", ["--batch", 100_000], "--batch"), ("tcp", ["--keys", 0], "--keys"),
    ("tcp", ["--trace", "absent.csv"], "absent.csv"), ("tcp", ["--no-offload"], "for udp"),
])
def test_a_run_that_cannot_be_trusted_stops_and_says_why(serve, transport, flags, cause):
    done = load(serve(), transport, *flags)
    assert done.returncode == 2 and cause in done.stderr


def test_the_wrong_port_is_noticed(serve):
    done = run("load", "--server", serve().address["redis"], "--transport", "http", "--request", "/ping")
    assert done.returncode == 2 and done.stderr


@pytest.mark.parametrize("transport", ["udp", "tcp", "http"])
def test_recorded_traffic_names_the_buckets_that_azure_named(serve, transport):
    done = load(serve(), transport, "--trace", shared_file("azure/recorded.csv"))
    assert done.returncode == 0 and done.stdout.startswith("7,151 decisions"), done.stdout + done.stderr
    # Azure charges a scale set's `deallocate` at the subscription alone, against what it publishes.
    assert "7,134 of 7,151 rows named the buckets that Azure named\n  in 17, " in done.stdout


def test_a_trace_with_a_bad_row_names_its_line_and_sends_nothing(serve, tmp_path):
    server = serve()
    log = tmp_path / "log.csv"
    log.write_text("time,method,url\n1,GET,/a\nyesterday,GET,/b\n")
    done = load(server, "tcp", "--trace", log)
    assert done.returncode == 2 and "log.csv:3" in done.stderr
    assert server.stats()["unmatched"] == 0
