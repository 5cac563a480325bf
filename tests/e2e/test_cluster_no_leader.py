"""A node that cannot reach a leader counts as down, in every protocol and behind every proxy."""

import contextlib
import json
import socket

import grpc
import pytest
import redis

import rls
from cluster import RULES, decide
from harness import Server, run
from native import Check, client_of
from proxies import Proxy

CAUSE = "cannot reach a leader"
NO_ANSWER = 6
CHECK = {"policy": "p", "subscription": "a"}
HOLD = "0123456789abcdef"
TRIED = """
[policy.tried]
shadow = true
subscription = { refill = 1, capacity = 1 }
[[route]]
path = "/tried/{tenant}"
policy = "tried"
subscription = "{tenant}"
"""


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """Two whose etcd refuses connections, and a lone one. They are shared, since a node takes 5 s to give up."""
    folder = tmp_path_factory.mktemp("no-leader")
    (folder / "sluice.toml").write_text(RULES + TRIED)
    rules = rls.write_rules(folder / "rules", rls.rules(rls.rule("k", 9), rls.rule("tried", 9, shadow_mode=True)))
    with socket.socket() as etcd, contextlib.ExitStack() as stops:
        etcd.bind(("127.0.0.1", 0))
        joining = ("--etcd", f"127.0.0.1:{etcd.getsockname()[1]}", "--peer-port", 0)
        started = {}
        for name, flags in {"enforcing": joining, "shadow": (*joining, "--shadow"), "lone": ()}.items():
            started[name] = Server("--config", folder / "sluice.toml", "--rls-config", rules, *flags)
            stops.callback(started[name].stop)
        for each in started.values():
            decide(each, Check("p", "a", cost=0))
        yield started


@pytest.fixture
def node(nodes):
    return nodes["enforcing"]


def call_for(key):
    return rls.request("d", rls.descriptor(f"{key}=a"))


def test_http_gets_a_plain_503(node):
    forwarded = {"X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/t/a/x"}
    replies = [node.request("http", "GET", path, headers=forwarded)
               for path in ("/v1/gate/t/a/x", "/v1/gate/few/a", "/v1/auth", "/v1/auth/403")]
    replies += [node.request("http", "POST", "/v1/admit", body)
                for body in (CHECK, {"all": [CHECK, CHECK]}, [{"cost": "x"}, CHECK], {"release": HOLD})]
    replies.append(node.request("http", "POST", "/json", call_for("k")))
    for reply in replies:
        error = json.loads(reply.body)["error"]
        assert (reply.status, error["code"]) == (503, "NoLeader") and CAUSE in error["message"]
    assert node.request("http", "POST", "/v1/admit", {"cost": "x"}).status == 400


def test_grpc_gets_unavailable(node):
    with contextlib.closing(rls.GrpcClient(node)) as client, pytest.raises(grpc.RpcError) as failure:
        client.call(call_for("k"))
    assert failure.value.code() == grpc.StatusCode.UNAVAILABLE and CAUSE in failure.value.details()


@pytest.mark.parametrize("command", ["ADMIT p a r", "ADMITALL p a r 1 few a r 1", "ACQUIRE jobs a r", f"RENEW {HOLD}",
                                     f"RELEASE {HOLD}", "CL.THROTTLE key 1 1 60", "DEL key"])
def test_redis_gets_an_error(node, command):
    with redis.Redis("127.0.0.1", node.port["redis"]) as client, pytest.raises(redis.ResponseError, match=CAUSE):
        client.execute_command(*command.split())


def test_the_native_protocol_gets_the_fault(node):
    with contextlib.closing(client_of(node)) as client:
        answers = [*client.decide(Check("p", "a")), client.acquire(Check("jobs", "a")),
                   client.route("GET", "/t/a/x").answer]
        with pytest.raises(ConnectionError, match=CAUSE):
            client.renew(1)
    assert [(answer.verdict, answer.fault) for answer in answers] == [("error", NO_ANSWER)] * 3


@pytest.mark.parametrize("question", ["p a", "--url GET /few/a", "--rls d k=a"])
def test_the_client_takes_it_for_silence(node, question):
    asked = ("check", *question.split(), "--server", node.address["native"])
    done = run(*asked)
    assert done.returncode == 2 and CAUSE in done.stderr
    assert run(*asked, "--on-silence", "admit").returncode == 0


def test_the_client_moves_on_to_the_next_server(nodes):
    servers = [word for name in ("enforcing", "lone") for word in ("--server", nodes[name].address["native"])]
    # Half of the tenants have their home on the node without a leader.
    for number in range(8):
        assert run("check", "few", f"t{number}", *servers).returncode == 0
        assert run("check", "--url", "GET", f"/few/t{number}", *servers).returncode == 0
        assert decide(nodes["lone"], Check("few", f"t{number}", cost=0))[0].subscription_remaining == 1


@pytest.mark.parametrize("name, policy, key", [("shadow", "few", "k"), ("enforcing", "tried", "tried")])
def test_shadow_refuses_nothing(nodes, name, policy, key):
    node = nodes[name]
    assert node.request("http", "GET", f"/v1/gate/{policy}/a").status == 200
    assert node.request("http", "POST", "/v1/admit", {"policy": policy, "subscription": "a"}).status == 200
    assert decide(node, Check(policy, "a"))[0].verdict == "admitted"
    for door in rls.CLIENTS.values():
        with contextlib.closing(door(node)) as client:
            assert client.call(call_for(key))["overallCode"] == "OK"


@pytest.mark.parametrize("program, line", [("nginx", "set $sluice_status 503;"), ("caddy", "respond 503")])
@pytest.mark.parametrize("fail_closed", [False, True])
def test_a_proxy_does_as_it_would_without_sluice(node, tmp_path, program, line, fail_closed):
    with Proxy(program, node, tmp_path, [("# " + line, line)] * fail_closed) as proxy:
        assert proxy.request("POST", "/t/a/x", b"body").status == (503 if fail_closed else 200)
        assert proxy.api.seen == ([] if fail_closed else [("POST", "/t/a/x", b"body")])
