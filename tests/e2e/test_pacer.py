"""`sluice proxy`, in front of an upstream whose answers each test writes."""

import base64
import contextlib
import csv
import email.utils
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import free_port, run, wait_until
from upstreams import ScriptedUpstream

GROUP = "/subscriptions/s/resourceGroups/g/providers"
NETWORK = f"{GROUP}/Microsoft.Network/virtualNetworks/n"
REMAINING = "x-ms-ratelimit-remaining-resource"


def vm(name="a"):
    return f"{GROUP}/Microsoft.Compute/virtualMachines/{name}"


def counts(resource, subscription=1400):
    return {REMAINING: f"Microsoft.Compute/UpdateVMSubscriptionMaximum;{subscription},"
                       f"Microsoft.Compute/UpdateVMResource;{resource}"}


def token(**claims):
    return "Bearer e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".c2lnbmVk"


def stats(proxy):
    return proxy.call("GET", "/v1/stats").json


def tokens_by_caller(proxy, policy="UpdateVM"):
    return {row["caller"]: row["tokens"] for row in stats(proxy)["callers"] if row["policy"] == policy}


def start_waiting(proxy, target, method="POST", headers={}):
    """Sends a call that must wait, and returns its connection."""
    waiting = stats(proxy)["waiting"]
    connection = proxy.connect()
    connection.request(method, target, headers=headers)
    wait_until(lambda: stats(proxy)["waiting"] == waiting + 1)
    return connection


@pytest.fixture
def upstream():
    with ScriptedUpstream() as server:
        yield server


@pytest.fixture
def pacer(endpoint, upstream):
    return lambda *flags, **options: endpoint("proxy", "--upstream", upstream.url, *flags, **options)


def test_a_call_passes_through_whole(pacer, upstream):
    upstream.script = lambda request: (201, {"x-ms-request-id": "7"}, b'{ "odd":\t"\\u00e9" }')
    body = bytes(range(256)) * 4000
    response = pacer().call("PUT", vm("A%20b") + "?api-version=1&x=%2F", body,
                            {"If-Match": "*", "X-Sluice-Caller": "me", "Accept-Encoding": "gzip"})
    assert (response.status, response.getheader("x-ms-request-id")) == (201, "7")
    assert response.body == b'{ "odd":\t"\\u00e9" }'
    (request,) = upstream.requests
    assert (request.method, request.target, request.body) == ("PUT", vm("A%20b") + "?api-version=1&x=%2F", body)
    assert (request.headers["Authorization"], request.headers["If-Match"]) == ("Bearer dummy", "*")
    assert "http://" + request.headers["Host"] == upstream.url
    assert "X-Sluice-Caller" not in request.headers and "Accept-Encoding" not in request.headers


def test_polling_and_paging_links_lead_back(pacer, upstream):
    elsewhere = upstream.url + "0/x"
    page = r'{"value":[{"nextLink":"URL/kept"}], "nextLink" : "URL\/p?a=1\u0026b=\"", "z":1}'
    upstream.script = lambda request: (202, {
        "Azure-AsyncOperation": upstream.url + "/operations/1?t=2", "location": upstream.url.upper() + "/Result",
        "Operation-Location": elsewhere}, page.replace("URL", upstream.url).encode())
    proxy = pacer()
    response = proxy.call("POST", vm() + "/start")
    assert response.getheader("Azure-AsyncOperation") == proxy.url + "/operations/1?t=2"
    assert response.getheader("Location") == proxy.url + "/Result"
    assert response.getheader("Operation-Location") == elsewhere
    assert response.json == {"value": [{"nextLink": upstream.url + "/kept"}],
                             "nextLink": proxy.url + '/p?a=1&b="', "z": 1}


def test_no_other_host_is_called(pacer, upstream):
    with ScriptedUpstream() as other:
        upstream.script = lambda request: (307, {"Location": other.url + "/x"}, b"")
        proxy = pacer("--no-tls")
        assert proxy.call("GET", vm(), headers={"Host": other.url[7:]}).status == 307
        assert proxy.call("GET", "//" + other.url[7:] + "/x").status == 307
        for method, target in (("GET", other.url + "/x"), ("CONNECT", other.url[7:])):
            assert proxy.call(method, target).status == 400
        assert other.requests == []


def test_the_upstreams_certificate_is_verified(endpoint, pacer, upstream):
    inner, stranger = pacer(), pacer()
    trusting = endpoint("proxy", "--upstream", inner.url, "--upstream-ca", inner.certificate)
    assert trusting.call("GET", vm()).status == 200
    for flags in ([], ["--upstream-ca", stranger.certificate]):
        response = endpoint("proxy", "--upstream", inner.url, *flags).call("GET", vm())
        assert response.status == 502 and "not trusted" in response.json["error"]["message"]
    assert len(upstream.requests) == 1


def test_an_empty_bucket_holds_only_its_own_calls(pacer, upstream):
    upstream.script = lambda request: (200, counts(0 if "/a/" in request.target else 11), {})
    proxy = pacer()
    assert proxy.call("POST", vm("a") + "/start").status == 200
    with contextlib.closing(start_waiting(proxy, vm("A") + "/restart")):
        assert proxy.call("POST", vm("b") + "/start").status == 200
        assert proxy.call("GET", vm("a")).status == 200
    wait_until(lambda: stats(proxy)["dropped"] == 1)
    assert stats(proxy)["waiting"] == 0 and len(upstream.requests) == 3


def test_calls_that_waited_keep_their_tokens_and_one_whose_caller_left_is_never_sent(pacer, upstream):
    upstream.script = lambda request: (200, counts(0 if request.target.endswith("/start") else 3), {})
    proxy = pacer("--time-scale", 20)
    proxy.call("POST", vm() + "/start")
    start_waiting(proxy, vm() + "/restart").close()
    wait_until(lambda: stats(proxy)["dropped"] == 1)
    calls = [start_waiting(proxy, vm() + "/powerOff", headers={"Authorization": each}) for each in "aab"]
    assert [call.getresponse().status for call in calls] == [200] * 3
    assert sorted(request.headers["Authorization"] for request in upstream.requests[1:]) == list("aab")
    assert [request.target.split("/")[-1] for request in upstream.requests] == ["start"] + ["powerOff"] * 3


def test_regions_have_their_own_buckets(pacer, upstream):
    upstream.script = lambda request: (200, counts(11, 0 if "west" in request.target else 900), {})
    proxy = pacer("--max-wait", "1s")
    for name, location in (("west-1", "West US"), ("west-2", "westus"), ("east", "eastus")):
        proxy.call("PUT", vm(name), {"location": location})
    assert [proxy.call("POST", vm(name) + "/start").status for name in ("west-1", "east", "west-2")] == [200, 200, 429]


def test_a_region_is_learned_from_a_list(pacer, upstream):
    listed = {"value": [{"id": vm("west"), "location": "westus"}, {"location": "eastus", "id": vm("EAST")}]}
    upstream.script = lambda request: (200, counts(11, 0), listed if request.method == "GET" else {})
    proxy = pacer("--max-wait", "1s")
    proxy.call("GET", f"{GROUP}/Microsoft.Compute/virtualMachines")
    assert [proxy.call("POST", vm(name) + "/start").status for name in ("west", "east", "east")] == [200, 200, 429]


def test_a_list_counts_in_its_groups_region(pacer, upstream):
    upstream.script = lambda request: (200, {REMAINING: "Microsoft.Compute/HighCostGetSubscriptionMaximum;0"}, {})
    proxy = pacer("--max-wait", "1s")
    groups = {f"/subscriptions/s/resourceGroups/{name}": name[:4] for name in ("west-1", "east", "west-2")}
    for group, location in groups.items():
        proxy.call("PUT", group, {"location": location})
    lists = [f"{scope}/providers/Microsoft.Compute/virtualMachines" for scope in ["/subscriptions/s", *groups]]
    assert [proxy.call("GET", target).status for target in lists] == [200, 200, 200, 429]


@pytest.mark.parametrize("target, headers, least_seconds", [
    (vm() + "/start", lambda: {"Retry-After": "1"}, 1),
    (vm() + "/start", lambda: {"x-ms-retry-after-ms": "300"}, 0.3),
    (vm() + "/start", lambda: {"Retry-After": email.utils.formatdate(time.time() + 1.5, usegmt=True)}, 0.4),
    (vm() + "/start", lambda: {"Retry-After": "soon"}, 0.1),
    (NETWORK, lambda: {"retry-after-ms": "300"}, 0.3),
    ("/providers", lambda: {"Retry-After": "0"}, 0.01)])
def test_a_429_is_waited_out_and_not_passed_on(pacer, upstream, target, headers, least_seconds):
    upstream.script = lambda request: (429, headers(), {}) if len(upstream.requests) == 1 else (200, {}, {})
    assert pacer("--time-scale", 10).call("POST", target, {"a": 1}).status == 200
    first, second = upstream.requests
    assert second.time - first.time >= least_seconds and second.body == first.body


@pytest.mark.parametrize("body, headers, closed", [
    ({"error": {"details": [{"target": "UpdateVMResource"}]}}, {}, {"a"}),
    ({"error": {"details": [{"target": "UpdateVMSubscriptionMaximum"}]}}, {}, {"a", "b"}),
    ({}, counts(5, 0), {"a", "b"}),
    (b"<html>", {"Content-Type": "text/html"}, {"a"}),
    ({"error": {"code": "RetryableErrorDueToAnotherOperation"}}, counts(11), set()),
    ({"error": {"code": "SubscriptionRequestsThrottled"}}, {}, {"a", "b", "network"})])
def test_a_429_closes_the_bucket_that_refused(pacer, upstream, body, headers, closed):
    upstream.script = lambda request: (429, {"Retry-After": "90", **headers}, body)
    proxy = pacer("--max-wait", "30s")
    refusal = proxy.call("POST", vm() + "/start")
    assert (refusal.status, refusal.getheader("Retry-After")) == (429, "90")
    assert refusal.body == (body if isinstance(body, bytes) else json.dumps(body).encode())
    upstream.script = lambda request: (200, {}, {})
    targets = {"a": vm("a") + "/start", "b": vm("b") + "/start", "network": NETWORK}
    assert {name for name, target in targets.items() if proxy.call("POST", target).status == 429} == closed


def test_a_call_that_would_wait_too_long_gets_azures_429(pacer, upstream):
    proxy = pacer("--max-wait", "30s")
    *admitted, refusal = [proxy.call("POST", vm() + "/start") for _ in range(13)]
    assert {response.status for response in admitted} == {200} and len(upstream.requests) == 12
    assert refusal.status == 429 and 30 < int(refusal.getheader("Retry-After")) <= 60
    error = refusal.json["error"]
    assert (error["code"], error["details"][0]["target"]) == ("OperationNotAllowed", "UpdateVMResource")


def test_a_resource_that_is_made_again_has_full_buckets(pacer, upstream):
    upstream.script = lambda request: (int(request.body or 200), counts(0), {})
    proxy = pacer("--max-wait", "1s")
    statuses = []
    for put_status in ("200", "200", "201"):
        proxy.call("PUT", vm(), put_status)
        statuses.append(proxy.call("POST", vm() + "/start").status)
    assert statuses == [200, 429, 200]


def test_calls_that_azure_did_not_authorise_cost_nothing(pacer, upstream):
    upstream.script = lambda request: (401, {}, {})
    proxy = pacer("--max-wait", "0")
    assert {proxy.call("POST", vm() + "/start").status for _ in range(20)} == {401}


@pytest.mark.parametrize("flags, statuses", [([], [200, 429, 200]), (["--no-arm-limits"], [200] * 3)])
def test_resource_managers_buckets_are_by_principal(pacer, upstream, flags, statuses):
    upstream.script = lambda request: (200, {"x-ms-ratelimit-remaining-subscription-writes": "0"}, {})
    proxy = pacer("--max-wait", "0", *flags,
                  config="[policy.ArmWrites]\nresource = { refill = 10, capacity = 200 }\n")
    assert [proxy.call("PUT", NETWORK, {}, {"Authorization": token(oid=oid)}).status for oid in "aab"] == statuses


def test_callers_are_known_by_header_application_or_agent(pacer):
    proxy = pacer(config='[proxy]\ncaller_header = "X-Team"\n')
    for number, headers in enumerate([
            {"x-team": "Deploy", "Authorization": token(appid="app")}, {"X-Team": "deploy"},
            {"Authorization": token(appid="app"), "User-Agent": "curl/8"}, {"Authorization": token(azp="app")},
            {"User-Agent": "curl/8"}, {}]):
        proxy.call("POST", vm(number) + "/start", headers=headers)
    assert tokens_by_caller(proxy) == {"Deploy": 2, "app": 2, "curl/8": 1, "(unnamed)": 1}


def test_the_callers_are_bounded(pacer):
    proxy = pacer("--no-tls", "--no-arm-limits", config='[[caller]]\nname = "ops*"\npriority = 1\n')
    for number in [*range(300), "ops-1", "ops-2"]:
        proxy.call("POST", vm(number) + "/start", headers={"X-Sluice-Caller": str(number)})
    spent = tokens_by_caller(proxy)
    assert (len(spent), spent["(others)"], spent["ops*"]) == (258, 44, 2)


def test_priority_and_reserve_come_from_the_configuration(pacer, upstream):
    upstream.script = lambda request: (200, counts(0, 700), {})
    proxy = pacer("--time-scale", 20, config='[[caller]]\nname = "Auto*"\npriority = 1\n'
                                             '[[caller]]\nname = "audit"\nreserve = 100\n')
    proxy.call("POST", vm() + "/start")
    calls = [start_waiting(proxy, vm() + "/restart"),
             start_waiting(proxy, vm() + "/powerOff", headers={"User-Agent": "autoscaler/1"}),
             start_waiting(proxy, vm("b") + "/start", headers={"X-Sluice-Caller": "audit"})]
    assert calls[1].getresponse().status == 200
    assert vm() + "/powerOff" in [request.target for request in upstream.requests[1:3]]
    assert vm("b") + "/start" not in [request.target for request in upstream.requests]


def test_stats_show_who_spent_and_waited(pacer):
    proxy = pacer("--time-scale", 30)
    for name in ["busy\x1b[2J"] * 13 + ["calm"]:
        proxy.call("POST", vm(name[:4]) + "/start", headers={"X-Sluice-Caller": name.replace("\x1b", "\t")})
    lines = run("stats", "--admin", proxy.address).stdout.splitlines()
    assert "14 answered" in lines[2] and lines[4].split()[:3] == ["policy", "tokens", "waited"]
    rows = {(cells[0], cells[-1]): cells[1:3] for cells in map(str.split, lines[5:])}
    assert rows["UpdateVM", "calm"] == ["1", "0s"] and rows["ArmWrites", "busy\\t[2J"][0] == "13"
    assert rows["UpdateVM", "busy\\t[2J"][0] == "13" and rows["UpdateVM", "busy\\t[2J"][1] != "0s"
    assert json.loads(run("stats", "--json", "--admin", proxy.address).stdout)["callers"] == stats(proxy)["callers"]


def test_the_log_replays_and_holds_no_credential(pacer, tmp_path):
    log = tmp_path / "calls.csv"
    secret = token(oid="principal-1", secret="hunter2")
    for count in (5, 9):
        proxy = pacer("--log", log)
        for _ in range(count):
            proxy.call("POST", vm() + "/start?sig=hunter2", headers={"Authorization": secret, "User-Agent": '=A1,"x"'})
        shown = log.read_text() + json.dumps(stats(proxy)) + proxy.log()
        assert "hunter2" not in shown and secret.split(".")[1] not in shown
        proxy.stop()
    rows = list(csv.DictReader(log.open()))
    assert len(rows) == 14
    assert {(row["caller"], row["principal"], row["status"]) for row in rows} == {('\'=A1,"x"', "principal-1", "200")}
    decisions = csv.DictReader(run("replay", log, "--decisions", "-").stdout.splitlines())
    assert [row["verdict"] for row in decisions] == ["admitted"] * 12 + ["throttled"] * 2


def test_an_upstream_that_fails_gives_502(endpoint, pacer, upstream):
    upstream.script = lambda request: None
    response = pacer().call("POST", vm() + "/start")
    assert response.status == 502 and "may have been carried out" in response.json["error"]["message"]
    assert len(upstream.requests) == 1
    proxy = endpoint("proxy", "--upstream", f"http://127.0.0.1:{free_port()}", "--max-wait", "0")
    responses = [proxy.call("POST", vm() + "/start") for _ in range(20)]
    assert all(each.status == 502 and "was not sent" in each.json["error"]["message"] for each in responses)
    assert proxy.log().count("no answer") == 1


def test_a_stop_refuses_the_waiting_and_finishes_those_in_flight(pacer, upstream):
    may_answer = threading.Event()
    upstream.script = lambda request: ("/slow/" not in request.target or may_answer.wait(60)) and (200, counts(0), {})
    proxy = pacer()
    proxy.call("POST", vm() + "/start")
    waiting = start_waiting(proxy, vm() + "/start")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(proxy.call, "POST", vm("slow") + "/start")
        wait_until(lambda: len(upstream.requests) == 2)
        proxy.process.send_signal(signal.SIGTERM)
        assert waiting.getresponse().status == 503
        may_answer.set()
        assert slow.result().status == 200
    assert proxy.process.wait(60) == 0 and not Path(proxy.certificate).exists()


@pytest.mark.parametrize("request_bytes, status", [
    (b"PUT /x HTTP/1.1\r\nContent-Length: 4194305\r\n\r\n", 413),
    (b"GET /x HTTP/1.1\r\nA: " + b"a" * 70_000 + b"\r\n\r\n", 431),
    (b"PUT /x HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    (b"hello\r\n\r\n", 400)], ids=["body", "head", "two lengths", "not HTTP"])
def test_a_bad_request_is_refused_unsent(pacer, upstream, request_bytes, status):
    host, port = pacer("--no-tls").address.split(":")
    with socket.create_connection((host, port), 60) as client:
        client.sendall(request_bytes)
        assert int(client.makefile("rb").readline().split()[1]) == status
    assert upstream.requests == []


@pytest.mark.parametrize("flags, cause", [
    (["--upstream", "http://example.invalid"], "http is for loopback only"),
    (["--upstream", "http://127.0.0.1.example.invalid"], "http is for loopback only"),
    (["--upstream", "https://me:hunter2@127.0.0.1:1"], "each caller sends its own token"),
    (["--upstream", "https://127.0.0.1:8444"], "own address"),
    (["--upstream", "https://127.0.0.1:1", "--upstream-ca", "notes.txt"], "PEM"),
    (["--upstream", "https://127.0.0.1:1", "--max-wait", "5"], "--max-wait"),
    (["--upstream", "https://127.0.0.1:1", "--port", "0", "--log", "notes.txt"], "other than the proxy's log"),
    (["--upstream", "https://127.0.0.1:1", "--config", "quota.toml"], "is a quota")])
def test_bad_flags_name_their_cause(flags, cause, tmp_path):
    (tmp_path / "notes.txt").write_text("mine\n")
    (tmp_path / "quota.toml").write_text('[policy.q]\nwindow = "day"\nsubscription = { quota = 5 }\n')
    done = run("proxy", *flags, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and "hunter2" not in done.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine\n"


@pytest.mark.unsanitized
def test_thousands_of_calls_leave_nothing_behind(pacer, upstream):
    def script(request):
        return (429, {"retry-after-ms": "1"}, {}) if len(upstream.requests) % 200 == 0 else (200, counts(3), {})

    upstream.script = script
    proxy = pacer("--time-scale", 10_000, "--max-wait", "24h")
    process = Path(f"/proc/{proxy.process.pid}")

    def resident_kib_after(numbers):
        with contextlib.closing(proxy.connect()) as connection:
            for number in numbers:
                assert proxy.call("POST", vm(number) + "/start", connection=connection).status == 200
        return int((process / "statm").read_text().split()[1]) * 4

    settled_kib = resident_kib_after(range(1000))
    assert resident_kib_after(range(1000, 6000)) < settled_kib + 1024
    assert len(list((process / "fd").iterdir())) < 20
