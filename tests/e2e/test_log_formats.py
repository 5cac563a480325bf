"""Each format of log gives `sluice replay` its requests."""

import contextlib
import gzip
import http.client
import json
import os
import shutil
import subprocess
from collections import Counter

import pytest

import logs
from harness import free_port, is_listening, run, shared_file, wait_until
from logs import LOGS, REQUESTS
from replays import decisions, keyed_by, requests_by_name, summary, verdicts

BY_NAME = ["--by", "resource", "--json"]
KEYS = {"client": "{client}", "host": "{host}", "agent": "{header:User-Agent}", "tenant": "{header:X-Tenant}"}


def shown_as(name):
    return "2001:db8::/64" if name == "2001:db8::7" else name


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_its_requests_and_their_keys(replay_files, name):
    text, lacks = LOGS[name]
    rows = decisions(replay_files(text, "--decisions", "-"))
    assert [(row["method"], row["url"].split(":443")[-1].split(".example")[-1]) for row in rows] == [
        (request.method, logs.target(request)) for request in REQUESTS]
    assert [row["retry_after_ms"] for row in rows] == ["0", "0", "58000", "57000"]
    for field in KEYS.keys() - {lacks}:
        assert requests_by_name(replay_files(text, *BY_NAME, config=keyed_by(KEYS[field]))) == Counter(
            shown_as(getattr(request, field)) for request in REQUESTS), field


def test_all_formats_are_one_log_however_they_are_saved(replay_files):
    texts = [text for text, _ in LOGS.values()]
    count = len(texts) * len(REQUESTS)
    saved = [texts, [gzip.compress(text.encode()) for text in texts],
             ["\ufeff\r\n" + text.replace("\n", "\r\n").rstrip() for text in texts]]
    found = [summary(replay_files(files, "--json", "--by", "caller")) for files in saved]
    assert found[0] == found[1] == found[2]
    assert [found[0][key] for key in ("requests", "from", "to")] == [
        count, "2025-01-13T12:00:00Z", "2025-01-13T12:00:03Z"]
    assert {each["name"]: each["requests"] for each in found[0]["ranking"]} == {
        "tool/1 (x y)": count / 2, "other": count / 2}


@pytest.mark.parametrize("name, outcome", [("caddy.jsonl", "2 admitted, 1 throttled"),
                                           ("iis.log", "2 admitted, 1 throttled"),
                                           ("portal-dates.csv", "01-02T09:00:00Z to 2025-01-13T09:00:00Z: 2 admitted")])
def test_the_recorded_files(name, outcome):
    assert outcome in run("replay", shared_file(f"inputs/{name}"), "--config", shared_file("inputs/site.toml")).stdout


def test_json_that_is_no_request_is_passed_over_and_counted(replay_files):
    request = logs.caddy(REQUESTS[0])
    others = [{"level": "info", "ts": 1, "msg": "serving"}, {}, request | {"logger": "http.log.error"},
              {"start_time": "2025-01-13T12:00:00Z", "method": None, "path": "-"}]
    with_lists = request | {"value": [{"a": 1}], "records": []}
    text = "".join(json.dumps(entry) + "\n" for entry in [*others, request, with_lists])
    found = summary(replay_files(text, "--json"))
    assert (found["requests"], found["passed_over"]) == (2, 4)
    assert "Passed over, as they are not requests: 4 entries.\n" in replay_files(text).stdout
    assert "4 entries" in replay_files(text, "--decisions", "-").stderr


def test_what_a_browser_did_not_send_is_passed_over(replay_files):
    entry = logs.har(REQUESTS[0])
    inline = entry | {"request": {"method": "GET", "url": "data:image/png;base64," + "A" * 100_000}}
    found = summary(replay_files(logs.har_file([entry, inline, entry | {"_fromCache": "disk"}]), "--json"))
    assert (found["requests"], found["passed_over"]) == (1, 2)


def test_a_connection_with_no_request_is_unmatched(replay_files):
    envoy = '[2025-01-13T12:00:00.000Z] "- - -" 0 - 5 5 2 - "-" "-" "-" "-" "10.0.0.1:80"\n'
    classic = '2025-01-13T12:00:00.000000Z lb 192.0.2.1:5001 10.0.0.1:80 0.1 0.1 0.1 - - 82 305 "- - - " "-" - -\n'
    assert verdicts(replay_files([envoy, classic, LOGS["envoy"][0]], "--decisions", "-"))[:3] == [
        "unmatched", "unmatched", "admitted"]


def test_w3c_fields_may_change_within_a_file(replay_files):
    text = LOGS["iis"][0] + "#Fields: cs-uri-stem cs-method time date\n/late PUT 13:00:00 2025-01-13\n"
    assert list(decisions(replay_files(text, "--decisions", "-"))[-1].values())[:4] == [
        "2025-01-13 13:00:00", "PUT", "/late", "admitted"]
    assert "log:11: the line has 3 fields, and #Fields above it names 4" in replay_files(text + "/a GET 1\n").stderr


def test_a_client_cannot_name_its_own_address(replay_files):
    config = 'trusted_proxies = "10.0.0.0/8"\n' + keyed_by("{client}")
    hops = [("192.0.2.1", "203.0.113.1"), ("10.0.0.7", "203.0.113.2, 192.0.2.1")]
    as_json = "".join(json.dumps(logs.nginx(REQUESTS[0]) | {"remote_addr": peer, "http_x_forwarded_for": header}) + "\n"
                      for peer, header in hops)
    combined = "".join(f'{peer} - - [13/Jan/2025:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-" "{header}"\n'
                       for peer, header in hops)
    assert requests_by_name(replay_files([as_json, combined], *BY_NAME, config=config)) == {"192.0.2.1": 4}


def test_a_header_that_is_redacted_or_repeated_is_no_key(replay_files):
    entry = logs.caddy(REQUESTS[0])
    entry["request"]["headers"] |= {"X-Key": ["REDACTED"], "X-Tenant": ["a", "b"]}
    for header in ("X-Key", "X-Tenant"):
        done = replay_files(json.dumps(entry), config=keyed_by(f"{{header:{header}}}"))
        assert done.returncode == 2 and f"line 1: the route needs the header {header}" in done.stderr


def test_a_log_with_all_headers_shows_which_options_are_preflights(replay_files):
    entry = logs.caddy(REQUESTS[0]._replace(method="OPTIONS"))
    text = (json.dumps(entry) + "\n") * 2
    entry["request"]["headers"]["Access-Control-Request-Method"] = ["PUT"]
    done = replay_files(text + json.dumps(entry), "--decisions", "-", config='preflight = "free"\n' + keyed_by("all"))
    assert verdicts(done) == ["admitted", "throttled", "admitted"]


NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http {
  log_format json escape=json '{"time":"$time_iso8601","remote_addr":"$remote_addr","request":"$request",'
                              '"host":"$host","request_time":$request_time,"http_x_tenant":"$http_x_tenant"}';
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:PORT; access_log access.log json; return 200; }
}"""
CADDY = "{\n admin off\n auto_https off\n}\n:PORT {\n bind 127.0.0.1\n log\n error 502\n}\n"
TRAEFIK = """entryPoints: {web: {address: "127.0.0.1:PORT"}}
global: {checkNewVersion: false, sendAnonymousUsage: false}
log: {format: json, level: INFO}
accessLog: {format: json, fields: {headers: {defaultMode: keep}}}"""
SERVERS = {"nginx": (NGINX, ["-p", ".", "-e", "stderr", "-c", "config.yaml"]),
           "caddy": (CADDY, ["run", "--adapter", "caddyfile", "--config", "config.yaml"]),
           "traefik": (TRAEFIK, ["--configFile", "config.yaml"])}


@contextlib.contextmanager
def real_server(program, folder):
    """All that it prints goes to access.log, as it would to a container's log."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    if program == "traefik" and not path:
        pytest.skip("traefik is not on the PATH; conda-forge has it")
    config, flags = SERVERS[program]
    port = free_port()
    (folder / "config.yaml").write_text(config.replace("PORT", str(port)))
    homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(folder))
    with open(folder / "access.log", "a") as log, subprocess.Popen(
            [path, *flags], cwd=folder, env=os.environ | homes, stdout=log, stderr=log) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()


def send(port, request, source):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60, (source, 0))) as connection:
        headers = {"Host": request.host, "X-Tenant": request.tenant}
        connection.request(request.method, logs.target(request), None, headers)
        connection.getresponse().read()


@pytest.mark.parametrize("program", SERVERS)
def test_the_json_that_a_real_server_writes(replay_files, tmp_path, program):
    def entries():
        text = (tmp_path / "access.log").read_text()
        return text[:text.rfind("\n") + 1]

    def is_logged(request):
        return any(logs.target(request) in line and "http.log.error" not in line for line in entries().splitlines())

    counted = [request._replace(path="/counted" + request.path) for request in REQUESTS]
    with real_server(program, tmp_path) as port:
        # Traefik listens before it is ready to log, and each server may write an entry after it has answered.
        wait_until(lambda: send(port, REQUESTS[0], "127.0.0.1") or is_logged(REQUESTS[0]))
        for number, request in enumerate(counted):
            send(port, request, f"127.0.0.{2 + number % 2}")
        wait_until(lambda: all(map(is_logged, counted)))
    config = keyed_by("{client} {host} {header:X-Tenant} {method}").replace("/**", "/counted/**")
    assert requests_by_name(replay_files(entries(), *BY_NAME, config=config)) == {
        "127.0.0.2 one.example acme GET": 2, "127.0.0.3 two.example globex POST": 1,
        "127.0.0.3 two.example acme DELETE": 1}


@pytest.mark.parametrize("start, host", [
    ("192.0.2.1, 10.0.0.2", "default"), ("2025-01-13T12:00:00.1Z 192.0.2.1", "default"),
    ("web-1  | 192.0.2.1", "default"), ("access.log.1:7:192.0.2.1", "default"),
    ("[pod/web/nginx] 192.0.2.1", "default"),
    ("one.example:443 192.0.2.1", "one.example"), ("198.51.100.1:80 192.0.2.1", "198.51.100.1"),
    ("one.example 192.0.2.1, 10.0.0.2", "one.example"),
])
def test_a_combined_line_gives_its_client_whatever_comes_before(replay_files, start, host):
    line = f'{start} - 203.0.113.1 [13/Jan/2025:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-"\n'
    config = 'trusted_proxies = "10.0.0.0/8"\n' + keyed_by("{client} {host}")
    done = replay_files(line, *BY_NAME, "--host", "default", config=config)
    assert requests_by_name(done) == {f"192.0.2.1 {host}": 1}


def test_istio_gives_its_peer_where_there_is_no_forwarded_address(replay_files):
    line = logs.envoy_text(REQUESTS[0]._replace(client="-"), more=" out|80 10.0.0.2:1 10.0.0.3:80 192.0.2.9:5001 - x")
    assert requests_by_name(replay_files(line, *BY_NAME, config=keyed_by("{client}"))) == {"192.0.2.9": 1}


def test_a_url_in_json_may_start_with_its_host(replay_files):
    entry = {"time": 1, "httpRequest": {"requestMethod": "GET", "requestUrl": "one.example/v1/a", "userAgent": "tool"}}
    config = keyed_by("{host} {header:User-Agent}").replace("/**", "/v1/{item}")
    assert requests_by_name(replay_files(json.dumps(entry), *BY_NAME, config=config)) == {"one.example tool": 1}


def test_a_list_of_entries_may_be_wrapped_in_an_object(replay_files):
    entries = list(map(logs.istio, REQUESTS))
    for wrapped in [{"status": "ok", "total": 4, "events": [{"a": 1}], "data": entries, "next": None},
                    {"time": 1, "method": "POST", "url": "/search", "results": entries},
                    {"took": 1, "hits": {"total": {"value": 4}, "hits": [{"_source": entry} for entry in entries]}}]:
        for text in (json.dumps(wrapped, indent=1), json.dumps(wrapped) + "\n{}\n"):
            assert summary(replay_files(text, "--json"))["requests"] == 4
    with_own_items = "".join(json.dumps({"items": [{"id": 1}, {"id": 2}]} | entry) + "\n" for entry in entries)
    found = summary(replay_files(with_own_items, "--json"))
    assert found["requests"] == 4 and "passed_over" not in found
    flags = [f"--column={what}=calls.{name}" for what, name in [("time", "start_time"), ("method", "method"),
                                                                ("url", "path")]]
    assert 'several values for "calls.start_time"' in replay_files(json.dumps({"calls": entries}), *flags).stderr
