"""Many clients and shards at once."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import run, wait_until
from native import Check, client_of, connect, limited_to, read_to_end


def test_concurrent_clients_get_each_token_once(serve):
    server = serve("--shards", 4, config=limited_to(100))

    def charge(transport):
        client = client_of(server, transport)
        with client.socket:
            return [answer for _ in range(200) for answer in client.decide(*[Check("p", "s")] * 5)]

    with ThreadPoolExecutor(8) as pool:
        answers = sum(pool.map(charge, ["udp", "tcp"] * 4), [])
    assert sorted(each.subscription_remaining for each in answers if each.verdict == "admitted") == list(range(100))
    stats = server.stats()
    assert (stats["admitted"], stats["throttled"]) == (100, 7900)


def test_concurrent_clients_on_eight_shards_stay_exact_and_in_order_through_reloads_and_passes(serve):
    """At this scale a pass starts five times a second, and the first refill is nearly five minutes away."""
    capacity, tenants = 100_000_000, "aaaaabcdefgh"
    config = 'azure_catalogue = false\n[policy.p]\nperiod = "24h"\nsubscription = {{ refill = {}, capacity = {} }}\n'
    server = serve("--shards", 8, "--time-scale", 300, config=config.format(capacity, capacity))
    done = threading.Event()

    def charge(_):
        client, left = client_of(server), {tenant: [] for tenant in tenants}
        with client.socket:
            while not done.is_set():
                answers = client.decide(*[Check("p", tenant) for tenant in tenants * 10])
                for tenant, answer in zip(tenants * 10, answers):
                    left[tenant].append(answer.subscription_remaining)
        return left

    with ThreadPoolExecutor(8) as pool:
        clients = pool.map(charge, range(8))
        try:
            for number in range(1, 51):
                server.config.write_text(config.format(capacity - number % 2, capacity))
                assert server.request("admin", "POST", "/v1/reload").status == 200
            wait_until(lambda: min(shard["passes"] for shard in server.stats()["shards"]) >= 3)
        finally:
            done.set()
    clients = list(clients)
    for tenant in set(tenants):
        assert all(left[tenant] == sorted(left[tenant], reverse=True) for left in clients)
        together = sorted(value for left in clients for value in left[tenant])
        assert together and together == list(range(capacity - len(together), capacity))


def test_replies_keep_their_order_across_shards(serve):
    server = serve("--shards", 4, config=limited_to(1000))
    requests = [(tenant, cost) for cost in range(1, 21) for tenant in range(500)]
    with connect(server, "redis") as connection:
        connection.sendall(b"".join(b'ADMIT p %d "" %d\r\nECHO %d\r\n' % (n, cost, n) for n, cost in requests))
        connection.shutdown(socket.SHUT_WR)
        replies = read_to_end(connection).decode()
    assert replies.split("*4\r\n")[1:] == [
        f"+admitted\r\n:0\r\n:-1\r\n:{1000 - cost * (cost + 1) // 2}\r\n${len(str(tenant))}\r\n{tenant}\r\n"
        for tenant, cost in requests]
    assert all(shard["admitted"] > 0 for shard in server.stats()["shards"])


def test_a_million_buckets_expire_while_one_tenant_is_hot(serve):
    """A reload shortens the period, which lets all the buckets refill and be retired at the same instant."""
    config = 'azure_catalogue = false\n[policy.p]\nperiod = "{}"\nresource = {{ refill = 1, capacity = 1 }}\n'
    hot = '[policy.hot]\nperiod = "24h"\nsubscription = { refill = 1000, capacity = 30000000 }\n'
    server = serve("--buckets", 1_200_000, "--time-scale", 60, config=config.format("24h") + hot)
    load = run("load", "--server", server.address["native"], "--transport", "tcp", "--policy", "p", "--keys",
               1_000_000_000, "--decisions", 1_010_000, "--json")
    assert json.loads(load.stdout)["lost"] == 0, load.stderr
    assert server.stats()["buckets_live"] >= 1_000_000

    server.config.write_text(config.format("1s") + hot)
    assert server.request("admin", "POST", "/v1/reload").status == 200
    client = client_of(server)
    answers = []

    def all_have_expired():
        for _ in range(20):
            answers.extend(client.decide(*[Check("hot", "s")] * 90, *[Check("hot", str(n)) for n in range(10)]))
        return server.stats()["buckets_live"] == 11

    wait_until(all_have_expired, 120)
    assert {answer.verdict for answer in answers} == {"admitted"}
    assert answers[-11].subscription_remaining == 30_000_000 - len(answers) * 9 // 10
