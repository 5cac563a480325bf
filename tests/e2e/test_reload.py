"""Changing the configuration of a running server."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run, wait_until
from native import CHARGES, Check, client_of, connect, limited_to, remaining

OTHER_POLICY = "[policy.other]\nsubscription = { refill = 1, capacity = 1 }\n"


def reload(server, config, how="post"):
    """Returns whether the server took the file."""
    server.config.write_text(config)
    if how == "post":
        return server.request("admin", "POST", "/v1/reload").status == 200
    if how == "command":
        return run("reload", "--admin", server.address["admin"]).returncode == 0

    def counts():
        stats = server.stats()
        return stats["reloads"], stats["reload_failures"]

    before = counts()
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: counts() != before)
    return counts()[0] > before[0]


def admitted_of(server, count):
    return sum(answer.verdict == "admitted" for answer in client_of(server).decide(*[Check("p", "s")] * count))


def test_a_hundred_reloads_keep_the_counts(serve):
    same = limited_to(10) + OTHER_POLICY
    reordered = limited_to(10).replace("[policy.p]", OTHER_POLICY + "[policy.p]")
    server = serve(config=same)
    assert admitted_of(server, 3) == 3
    for number in range(100):
        config = "[policy" if number == 50 else (same, reordered)[number % 2]
        assert reload(server, config, ("post", "signal", "command")[number % 3]) == (number != 50)
        assert remaining(server) == 7


@pytest.mark.parametrize("how", ["post", "signal", "command"])
def test_a_changed_limit_forgives_nothing(serve, how):
    server = serve(config=limited_to(10))
    assert admitted_of(server, 50) == 10
    assert reload(server, limited_to(20), how)
    assert admitted_of(server, 50) == 10
    assert reload(server, limited_to(5), how)
    assert remaining(server) == 0


def test_an_invalid_file_is_reported_with_its_line_and_changes_nothing(serve):
    server = serve(config=limited_to(10))
    server.config.write_text(limited_to(20).replace("period", "perod"))
    refused = run("reload", "--admin", server.address["admin"])
    assert refused.returncode == 2
    for report in (refused.stderr, server.log(), server.stats()["reload_error"]):
        assert "perod" in report and "sluice.toml:4" in report
    server.config.unlink()
    assert server.request("admin", "POST", "/v1/reload").status == 400
    assert server.stats()["reload_failures"] == 2
    assert remaining(server) == 10


def test_no_request_is_dropped_or_lost_count_of_during_reloads(serve):
    server = serve("--shards", 3, config=limited_to(10_000_000))
    done = threading.Event()

    def charge_on(listener):
        request, admission = CHARGES[listener]
        count = 0
        with connect(server, listener) as connection:
            while not done.is_set():
                connection.sendall(request * 10)
                replies = b""
                while replies.count(admission) < 10:
                    assert (more := connection.recv(65536))
                    replies += more
                count += 10
        return count

    def charge_over_udp():
        client = client_of(server, "udp")
        count = 0
        while not done.is_set():
            assert client.decide(Check("p", "s"), Check("p", str(count % 50)))[0].verdict == "admitted"
            count += 1
        return count

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(charge_on, listener) for listener in CHARGES] + [pool.submit(charge_over_udp)]
        try:
            for number in range(1, 31):
                assert reload(server, limited_to(10_000_000 + number), ("post", "signal")[number % 2])
        finally:
            done.set()
    counts = [client.result() for client in clients]
    assert min(counts) > 0
    assert remaining(server) == 10_000_030 - sum(counts)
