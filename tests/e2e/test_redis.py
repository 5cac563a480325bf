"""Stock Redis clients, on their default settings. tests/protocol has the CL.THROTTLE cases that move a clock."""

import contextlib
import json
import socket
import subprocess
from unittest.mock import ANY

import pytest
import redis

from harness import wait_until
from shell import node_output, output_of
from shop import SHOP

ADMIT = ["ADMIT", "shop", "acme", "hat"]
HOUR_S = 3600


@pytest.fixture
def port(serve):
    return serve(config=SHOP).port["redis"]


@pytest.fixture
def client(port):
    with redis.Redis("127.0.0.1", port) as connected:
        yield connected


def pipelined(client, commands, transaction=False):
    pipeline = client.pipeline(transaction)
    for command in commands:
        pipeline.execute_command(*command)
    return pipeline.execute()


@pytest.mark.parametrize("protocol", [[], ["-3"]])
def test_redis_cli(port, protocol):
    typed = 'PING\nADMIT shop acme hat 2\nadmit shop acme hat 3\nREFUND shop acme hat\nADMIT shop acme ""\nGET k\n'
    assert output_of("redis-cli", "-p", port, "--csv", *protocol, input=typed).splitlines() == [
        '"PONG"', '"admitted",0,0,8', '"too-costly",-1,0,8', '"admitted",0,1,9', '"admitted",0,-1,8',
        "ERROR,\"ERR unknown command 'GET'\""]


def test_redis_cli_pipes_inline_commands(port):
    assert "errors: 0, replies: 500" in output_of("redis-cli", "-p", port, "--pipe", input="ADMIT shop a b\r\n" * 500)


def test_python(client):
    assert client.ping() and client.info()["server_name"] == "sluice"
    replies = pipelined(client, [ADMIT] * 3, transaction=True)
    assert replies == [[b"admitted", 0, 1, 9], [b"admitted", 0, 0, 8], [b"throttled", ANY, 0, 8]]
    assert 86_000_000 < replies[2][1] <= 86_400_000
    with pytest.raises(redis.ResponseError, match="policy"):
        client.execute_command("ADMIT", "absent", "acme", "")
    assert client.execute_command("REFUND", *ADMIT[1:], 5) == [b"admitted", 0, 2, 10]
    assert client.execute_command(*ADMIT, 2, "east") == [b"admitted", 0, 0, 8]


@pytest.mark.parametrize("library", ["ioredis", "node-redis"])
def test_node(port, library):
    replies = json.loads(node_output("redis_clients.js", library, port))
    assert replies == [["admitted", 0, 1, 9], ["admitted", 0, 0, 8], ["throttled", ANY, 0, 8], ["admitted", 0, 1, 9],
                       [0, 16, 15, -1, 2], ANY, [["admitted", 0, -1, 7], ["admitted", 0, -1, 5]]]
    assert replies[5].startswith("ERR ") and "policy" in replies[5]


@pytest.mark.parametrize("transaction", [False, True])
def test_a_long_pipeline_keeps_its_order_across_shards(client, transaction):
    commands = [["ADMIT", "shop", f"tenant-{number}", "", number % 11] for number in range(3000)]
    assert [reply[3] for reply in pipelined(client, commands, transaction)] == [10 - cost for *_, cost in commands]


def test_throttle(client):
    def throttle(*arguments):
        return client.execute_command("CL.THROTTLE", *arguments)

    assert throttle("k", 15, 30, 60) == [0, 16, 15, -1, 2]
    assert throttle("j", 4, 1, 1, 6) == [1, 5, 5, -1, 0]
    assert throttle("K", 0, 1, 2) == [0, 1, 0, -1, 2]
    drained = pipelined(client, [["CL.THROTTLE", "slow", 6000, 1, HOUR_S]] * 7000)
    assert [reply[:3] for reply in drained] == [[0, 6001, left] for left in range(6000, -1, -1)] + [[1, 6001, 0]] * 999
    assert throttle("slow", 6000, 1, HOUR_S, 0)[:4] == [0, 6001, 0, -1]
    for arguments in [(4, 0, 1), (4, 1, 0), (-1, 1, 1), (4, 1, 1, "--1")]:
        with pytest.raises(redis.ResponseError, match="whole numbers"):
            throttle("k", *arguments)


def test_a_key_is_reset_by_del_or_unlink_and_refunded_by_a_negative_quantity(client):
    def take(key, quantity):
        return client.execute_command("CL.THROTTLE", key, 4, 1, HOUR_S, quantity)[:3]

    keys = [f"key-{number}" for number in range(20)]
    for forget in (client.delete, client.unlink):
        assert [take(key, 5) for key in keys] == [[0, 5, 0]] * 20
        assert [take(keys[0], quantity) for quantity in (1, -2, 2, 1)] == [[1, 5, 0], [0, 5, 2], [0, 5, 0], [1, 5, 0]]
        assert (forget(*keys, "absent"), forget(*keys)) == (20, 0)


def test_what_clients_send_by_themselves_is_answered_as_redis_7_answers_it(port, tmp_path_factory):
    script = ["AUTH default x", "AUTH other x", "AUTH x", "HELLO 3 AUTH other x", "HELLO 3 AUTH default",
              "CLIENT GETNAME", "HELLO 3 AUTH default x SETNAME me", "CLIENT GETNAME", "CLIENT TRACKING ON OPTIN",
              "CLIENT CACHING YES", "CLIENT TRACKING OFF", "CLIENT TRACKING ON BCAST PREFIX a NOLOOP",
              "CLIENT TRACKING MAYBE", "CLIENT TRACKING ON PREFIX", "CLUSTER SLOTS", "READONLY", "UNWATCH", "UNWATCH k",
              "MULTI", "UNWATCH", "DEL k", "EXEC", "DEL", "MULTI", "PING", "RESET", "EXEC", "CLIENT GETNAME", "RESET x"]

    def replies(family, address):
        """Each reply's first word: all of a short one, an error's code, or the size of a map."""
        with socket.socket(family) as connection:
            connection.settimeout(60)
            connection.connect(address)
            connection.sendall("".join(f"{line}\r\n" for line in [*script, "QUIT"]).encode())
            text = connection.makefile("rb").read().decode()
        before, greeting = text.split("%7\r\n")
        return [line.split()[0] for line in (before + greeting.split("modules\r\n*0\r\n")[1]).splitlines()]

    folder = tmp_path_factory.mktemp("r")
    with contextlib.ExitStack() as stack:
        real = stack.enter_context(subprocess.Popen(
            ["redis-server", "--port", "0", "--unixsocket", folder / "redis", "--save", ""], cwd=folder))
        stack.callback(real.kill)
        probe = stack.enter_context(socket.socket(socket.AF_UNIX))
        wait_until(lambda: probe.connect_ex(str(folder / "redis")) == 0)
        assert replies(socket.AF_INET, ("127.0.0.1", port)) == replies(socket.AF_UNIX, str(folder / "redis"))
