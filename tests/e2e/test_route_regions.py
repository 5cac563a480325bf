"""A route that takes its region from the path, at every door that routes a URL."""

import json

import pytest

from harness import run
from native import client_of
from replays import decisions, table

LOCATIONS = "/subscriptions/s/providers/Microsoft.Compute/locations/"
POLICY = "[policy.p]\nsubscription = { refill = 1, capacity = 100 }\n"


def listing(location):
    return f"{LOCATIONS}{location}/virtualMachines"


def left_over_http(server, door, url, region):
    start = f"/v1/regions/{region}" if region else "/v1"
    response = server.request("http", "GET", f"{start}/gate{url}" if door == "gate" else f"{start}/{door}",
                              headers={"X-Forwarded-Method": "GET", "X-Forwarded-Uri": url})
    return int(response.getheader("x-ms-ratelimit-remaining-resource").rsplit(";")[-1])


def check(server, *words):
    return run("check", *words, "--json", "--server", server.address["native"])


def left_at(server, door, url, region=""):
    if door not in ("udp", "tcp"):
        return left_over_http(server, door, url, region)
    done = check(server, "--url", "GET", url, "--region", region, "--transport", door)
    return json.loads(done.stdout)["subscription_remaining"]


def look(server, policy, subscription, region):
    done = check(server, policy, subscription, "--cost", 0, "--region", region)
    return json.loads(done.stdout)["subscription_remaining"]


@pytest.mark.parametrize("door", ["gate", "auth", "auth/403", "udp", "tcp"])
def test_each_location_has_its_own_buckets_unless_the_caller_names_a_region(serve, door):
    server = serve()
    assert [left_at(server, door, listing(each)) for each in ("westus", "eastus", "West%20US")] == [899, 899, 898]
    assert [left_at(server, door, listing(each), "eastus") for each in ("westus", "x" * 600)] == [898, 897]
    assert [look(server, "HighCostGet", "s", region) for region in ("westus", "eastus", "")] == [898, 897, 900]


def test_the_example_client_reaches_the_location_too(serve):
    client = client_of(serve(), "tcp")
    left = [client.route("GET", listing(each)).answer.subscription_remaining for each in ("westus", "eastus", "WestUS")]
    client.close()
    assert left == [899, 899, 898]


def test_every_limit_of_a_route_is_in_its_region(serve):
    server = serve(config=POLICY + """
        [[route]]
        path = "/{tenant}/**/{place}/items"
        region = "{place}"
        limits = [{ policy = "p", subscription = "{tenant}" }, { policy = "p", subscription = "all", cost = 2 }]
    """)
    assert server.request("http", "GET", "/v1/gate/a/b/c/north/items").status == 200
    assert check(server, "--url", "GET", "/a/North/items").returncode == 0
    assert [look(server, "p", name, region) for region in ("north", "") for name in ("a", "all")] == [98, 96, 100, 100]


def test_a_location_that_is_too_long_is_refused_and_a_blank_one_is_the_configured_region(serve):
    server = serve()
    response = server.request("http", "GET", "/v1/gate" + listing("x" * 513))
    assert response.status == 400 and b"512" in response.body
    assert "512" in check(server, "--url", "GET", listing("x" * 513)).stderr
    assert [left_at(server, "gate", listing(each)) for each in ("x" * 512, "%20")] == [899, 899]
    assert look(server, "HighCostGet", "s", "") == 899


@pytest.mark.parametrize("region", ["westus", "{absent}", "{host}", "{header:X-Region}", "{a}-{a}"])
def test_a_region_that_is_no_capture_is_refused_with_its_line(tmp_path, region):
    route = f'[[route]]\npath = "/{{a}}"\nregion = "{region}"\npolicy = "p"\nsubscription = "{{a}}"\n'
    (tmp_path / "a.toml").write_text(POLICY + route)
    done = run("policies", "--config", "a.toml", cwd=tmp_path)
    assert done.returncode == 2 and "a.toml:5" in done.stderr and "region must be one segment" in done.stderr


def test_every_route_of_the_catalogue_that_has_a_location_takes_it():
    lines = [line for line in run("policies").stdout.splitlines() if "/{location}/" in line]
    assert len(lines) == 3 and all(line.endswith(" in the region {location}") for line in lines)


def test_replay_takes_the_location_unless_the_row_names_a_region(replay):
    rows = [f"0,GET,{listing(location)},{region}"
            for location, region in [("westus", ""), ("eastus", ""), ("West%20US", ""), ("westus", "eastus")]]
    header = "time,method,url,region"
    result = replay(rows, "--decisions", "-", "--region", "elsewhere", header=header)
    assert [row["subscription_remaining"] for row in decisions(result)] == ["899", "899", "898", "898"]
    assert ["HighCostGet", "westus", "s", "(all)", "901", "1", "901"] in table(replay(rows[2:3] * 901, header=header))
