"""Two stock gRPC clients, python3-grpcio and @grpc/grpc-js, each put through the same tests."""

import contextlib
import json
import signal
import subprocess
import time
from random import Random

import grpc
import pytest

from harness import free_port, paused
from rls import GrpcClient, one_loop, outcomes, request, rule, rules, with_resets_as_days
from rls_model import Model
from rls_random import as_folder, random_file, random_request
from shell import node_command

RULES = rules(rule("k", 1000))
# What the version of Envoy's protos from npm can say.
UNITS = ["day", "month", "year"]
DESCRIPTOR_FIELDS = ("entries", "limit")


class Grpcio(GrpcClient):
    def __init__(self, server):
        super().__init__(server, ("grpc.initial_reconnect_backoff_ms", 100))

    def ask(self, requests, timeout_s=60, cancel_after_s=0, gzip=False, wait_for_ready=False):
        """Makes all the calls at once. Returns, for each, its response or the name of its status."""
        calls = [self.stub.future(message, timeout=timeout_s, wait_for_ready=wait_for_ready,
                                  compression=grpc.Compression.Gzip if gzip else None) for message in requests]
        if cancel_after_s:
            time.sleep(cancel_after_s)
            for call in calls:
                call.cancel()
        return [call.result() if call.code() == grpc.StatusCode.OK else call.code().name for call in calls]

    def health(self, service):
        try:
            return super().health(service)
        except grpc.RpcError as error:
            return error.code().name


class GrpcJs:
    def __init__(self, server):
        self.node = subprocess.Popen(node_command("rls_client.js", server.address["rls"]), stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, text=True)

    def command(self, **command):
        print(json.dumps(command), file=self.node.stdin, flush=True)
        return json.loads(self.node.stdout.readline())

    def ask(self, requests, timeout_s=60, **options):
        return self.command(requests=requests, timeout_s=timeout_s, **options)

    def health(self, service):
        return self.command(service=service)

    def close(self):
        self.node.communicate(timeout=60)
        assert self.node.returncode == 0


@pytest.fixture(params=[Grpcio, GrpcJs])
def client_of(request, serve_rls):
    with contextlib.ExitStack() as clients:
        yield lambda server: clients.enter_context(contextlib.closing(request.param(server)))


def left_after_a_hit(client, value, **options):
    response, = client.ask([request("d", f"k={value}")], **options)
    assert isinstance(response, dict), response
    (_, left), = outcomes(response)
    return left


@one_loop
def test_answers_agree_with_the_model(serve_rls, client_of):
    random = Random(8)
    files = [random_file(random, domain, UNITS) for domain in "def"]
    model, client = Model(files, headers=True), client_of(serve_rls(as_folder(files), "--rls-headers"))
    for _ in range(300):
        asked = random_request(random, files, UNITS)
        asked["descriptors"] = [{name: value for name, value in descriptor.items() if name in DESCRIPTOR_FIELDS}
                                for descriptor in asked["descriptors"]]
        response, = client.ask([asked])
        assert with_resets_as_days(response) == with_resets_as_days(model.call(asked, int(time.time()))), asked


@one_loop
def test_health_and_errors_have_their_statuses(serve_rls, client_of):
    client = client_of(serve_rls(RULES))
    assert [client.health(service) for service in ("", "ratelimit", "other")] == ["SERVING", "SERVING", "NOT_FOUND"]
    assert client.ask([request("", "k=v"), request("d")]) == ["UNKNOWN"] * 2
    assert client.ask([request("d", *["k=v"] * 129), request("d", "k=v", "k=" + "v" * 70_000)]) == [
        "RESOURCE_EXHAUSTED"] * 2
    # A client may leave a message as it is unless compressing makes it shorter.
    assert client.ask([request("d", "k=v", "k=" + "v" * 1000)], gzip=True) == ["UNIMPLEMENTED"]
    assert left_after_a_hit(client, "v") == 999


def test_a_connection_outlives_calls_that_were_cancelled_or_late(serve_rls, client_of):
    server = serve_rls(RULES)
    client = client_of(server)
    assert left_after_a_hit(client, "kept") == 999
    with paused(server.process):
        assert client.ask([request("d", "k=late")] * 50, timeout_s=0.05) == ["DEADLINE_EXCEEDED"] * 50
        assert client.ask([request("d", "k=cancelled")] * 50, cancel_after_s=0.05) == ["CANCELLED"] * 50
    responses = client.ask([request("d", "k=kept")] * 1200)
    assert sorted(outcomes(response)[0] for response in responses) == [
        *[("OK", left) for left in range(999)], *[("OVER_LIMIT", 0)] * 201]
    # A call that was given up may have been charged, but only once.
    assert all(949 <= left_after_a_hit(client, value) <= 999 for value in ("late", "cancelled"))


def test_a_client_reconnects_after_a_restart_and_the_count_goes_on(serve_rls, client_of, state):
    flags = ("--rls-port", free_port(), "--state", state)
    server = serve_rls(RULES, *flags)
    client = client_of(server)
    assert left_after_a_hit(client, "v") == 999
    for stop, left in [(signal.SIGTERM, 998), (signal.SIGKILL, 997)]:
        server.process.send_signal(stop)
        server.process.wait(60)
        assert client.ask([request("d", "k=v")]) == ["UNAVAILABLE"]
        server = serve_rls(RULES, *flags)
        assert left_after_a_hit(client, "v", wait_for_ready=True) == left


@one_loop
def test_any_authority_will_do(serve_rls, rls_client):
    """Envoy sends its cluster's name, which under Istio is no host name."""
    server = serve_rls(RULES)
    for left, authority in [(999, "outbound|8081||ratelimit.default.svc.cluster.local"), (998, "rate_limit_cluster"),
                            (997, "ratelimit.default.svc.cluster.local")]:
        client = rls_client(server, "grpc", ("grpc.default_authority", authority))
        assert outcomes(client.call(request("d", "k=v"))) == [("OK", left)]
