"""Clients whose groups race for the same buckets on several shards."""

import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import redis

PLENTY, SCARCE = 100_000_000, 6
TENANTS = [f"tenant-{number}" for number in range(24)]
LEAST_ROUNDS, REQUESTS_PER_ROUND = 150, 24
# Each round adds 12 buckets, and slow reloads must not let them fill the table.
MOST_ROUNDS = 4_000


def config(number):
    """Each reload changes the limits, but no capacity, and no period ends. So each token is handed out at most once."""
    return "azure_catalogue = false\n" + "".join(
        f'[policy.{name}]\nperiod = "24h"\nsubscription = {{ refill = {most - number % 2}, capacity = {most} }}\n'
        for name, most in (("plenty", PLENTY), ("scarce", SCARCE)))


def any_request(chance, round_number):
    """A lone check, or a group in any order. Scarce buckets run out in each round, and a group may name one twice."""
    checks = [("plenty", tenant, chance.randint(1, 3)) for tenant in chance.sample(TENANTS, chance.randint(1, 5))]
    if chance.random() < 0.25:
        return checks[:1]
    checks += [("scarce", f"{round_number}-{chance.randrange(12)}", 1) for _ in range(chance.randint(1, 2))]
    chance.shuffle(checks)
    return checks


def test_eight_clients_racing_groups_over_four_shards_never_leave_a_bucket_charged_for_a_refused_one(serve):
    server = serve("--shards", 4, config=config(0))
    reloads_done = threading.Event()

    def connect():
        return redis.Redis("127.0.0.1", server.port["redis"], decode_responses=True, socket_timeout=60)

    def race(seed):
        """Returns the admitted charges as (policy, name, cost, tokens left), and how many groups were refused."""
        chance, charges, refused_count, round_number = random.Random(seed), [], 0, 0
        with connect() as client:
            while round_number < (LEAST_ROUNDS if reloads_done.is_set() else MOST_ROUNDS):
                round_number += 1
                requests = [any_request(chance, round_number) for _ in range(REQUESTS_PER_ROUND)]
                pipeline = client.pipeline(transaction=False)
                for checks in requests:
                    words = [word for policy, name, cost in checks for word in (policy, name, "", cost)]
                    pipeline.execute_command("ADMITALL" if len(checks) > 1 else "ADMIT", *words)
                for checks, reply in zip(requests, pipeline.execute()):
                    if reply[0] == "admitted":
                        answers = reply[2:] if len(checks) > 1 else [reply]
                        charges += [(*check, answer[3]) for check, answer in zip(checks, answers)]
                    else:
                        assert reply[0] == "throttled"
                        refused_count += 1
        return charges, refused_count

    with ThreadPoolExecutor(8) as pool:
        races = pool.map(race, range(8))
        try:
            for number in range(1, 41):
                server.config.write_text(config(number))
                assert server.request("admin", "POST", "/v1/reload").status == 200
        finally:
            reloads_done.set()
    races = list(races)
    assert sum(refused_count for _, refused_count in races) > 5_000

    by_bucket = defaultdict(list)
    for charges, _ in races:
        for policy, name, cost, left in charges:
            by_bucket[policy, name].append((left, cost))
    assert sum(len(charges) for (policy, _), charges in by_bucket.items() if policy == "scarce") > 5_000
    with connect() as client:
        for (policy, name), charges in by_bucket.items():
            expected = PLENTY if policy == "plenty" else SCARCE
            for left, cost in sorted(charges, reverse=True):
                expected -= cost
                # Charging a refused group and refunding it would show here, as a gap.
                assert left == expected or policy == "scarce", name
            assert client.execute_command("ADMIT", policy, name, "", 0)[3] == expected >= 0, name
    assert all(shard["admitted"] > 0 and shard["throttled"] > 0 for shard in server.stats()["shards"])
