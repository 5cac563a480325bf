"""The same four requests, as each format's maker documents that it writes them."""

import json
from collections import namedtuple
from datetime import datetime, timezone
from urllib.parse import quote

Request = namedtuple("Request", "second method path query client host agent tenant")
REQUESTS = [
    Request(0, "GET", "/a", "k=1", "192.0.2.1", "one.example", "tool/1 (x y)", "acme"),
    Request(1, "POST", "/caf%C3%A9", "k=1", "2001:db8::7", "two.example", "tool/1 (x y)", "globex"),
    Request(2, "GET", "/a", "k=2", "192.0.2.1", "one.example", "other", "acme"),
    Request(3, "DELETE", "/b", "", "192.0.2.2", "two.example", "other", "acme"),
]
START = datetime(2025, 1, 13, 12, tzinfo=timezone.utc).timestamp()


def target(request):
    return request.path + ("?" + request.query if request.query else "")


def time(request, pattern="%Y-%m-%dT%H:%M:%S.000Z", later=0):
    return datetime.fromtimestamp(START + request.second + later, timezone.utc).strftime(pattern)


def with_port(client):
    return f"[{client}]:50001" if ":" in client else f"{client}:50001"


def caddy(r):
    return {"level": "info", "ts": START + r.second, "logger": "http.log.access.log0", "msg": "handled request",
            "request": {"remote_ip": "10.0.0.9", "remote_port": "50001", "client_ip": r.client, "method": r.method,
                        "host": r.host, "uri": target(r),
                        "headers": {"User-Agent": [r.agent], "X-Tenant": [r.tenant], "Cookie": ["REDACTED"]}},
            "status": 200, "resp_headers": {"X-Tenant": ["wrong"]}}


def traefik(r):
    return {"ClientAddr": with_port(r.client), "ClientHost": r.client, "RequestAddr": r.host + ":443",
            "RequestHost": r.host, "RequestMethod": r.method, "RequestPath": target(r), "StartUTC": time(r),
            "downstream_X-Tenant": "wrong", "request_User-Agent": r.agent, "request_X-Tenant": r.tenant,
            "level": "info", "msg": "", "time": time(r, later=50)}


def istio(r):
    return {"start_time": time(r), "method": r.method, "path": target(r), "authority": r.host, "user_agent": r.agent,
            "x_forwarded_for": r.client, "downstream_remote_address": "10.0.0.9:0", "upstream_host": None,
            "x_tenant": r.tenant}


def envoy_gateway(r):
    return {":authority": r.host, "downstream_remote_address": with_port(r.client), "method": r.method,
            "start_time": time(r), "user-agent": r.agent, "x-envoy-origin-path": target(r), "x-forwarded-for": "-",
            "x-tenant": r.tenant}


def nginx(r):
    return {"time_local": time(r, "%d/%b/%Y:%H:%M:%S +0000"), "remote_addr": r.client, "request_time": "0.004",
            "request": f"{r.method} {target(r)} HTTP/1.1", "http_host": r.host, "host": "logger-3",
            "http_user_agent": r.agent, "http_x_forwarded_for": "", "http_x_tenant": r.tenant}


def nginx_in_parts(r):
    return {"msec": f"{START + r.second:.3f}", "remote_addr": r.client, "request_method": r.method, "uri": r.path,
            "args": r.query, "host": r.host, "http_user_agent": r.agent, "http_x_tenant": r.tenant}


def har(r):
    headers = [{"name": ":authority", "value": r.host}, {"value": r.agent, "name": "user-agent"},
               {"name": "x-tenant", "value": r.tenant}]
    return {"startedDateTime": time(r), "time": 12.5, "serverIPAddress": "198.51.100.1",
            "request": {"method": r.method, "url": f"https://{r.host}{target(r)}", "headers": headers},
            "response": {"headers": [{"name": "x-tenant", "value": "wrong"}], "content": {"text": '"]}' * 50_000}}}


def har_file(entries, **style):
    pages = [{"startedDateTime": "2020-01-01T00:00:00Z", "id": "page_1"}]
    return json.dumps({"log": {"version": "1.2", "pages": pages, "entries": entries, "comment": [{}]}, "x": 1}, **style)


def envoy_text(r, details="", more=""):
    return (f'[{time(r)}] "{r.method} {target(r)} HTTP/2" 200 - {details}0 5 2 1 "{r.client}" "{r.agent}" "id-1" '
            f'"{r.host}" "10.0.0.1:80"{more}')


def load_balancer(r, kind="https "):
    logged_at = time(r, "%Y-%m-%dT%H:%M:%S.000000Z", later=50 if kind else 0)
    more = f' arn:tg "Root=1" "{r.host}" "-" 0 {time(r)} "forward" "-" "-"' if kind else ""
    return (f"{kind}{logged_at} app/a/1 {r.client}:5001 10.0.0.1:80 0.000 0.001 0.000 200 200 34 366 "
            f'"{r.method} https://{r.host}:443{target(r)} HTTP/1.1" "{r.agent}" - -{more}')


def iis(r):
    return (f"{time(r, '%Y-%m-%d %H:%M:%S')} 10.0.0.1 {r.method} {r.path} {r.query or '-'} {r.client} "
            f"{r.agent.replace(' ', '+')} {r.host} {r.tenant}")


def cloudfront(r):
    return "\t".join([time(r, "%Y-%m-%d\t%H:%M:%S"), "FRA2", r.client, r.method, "d1.cloudfront.example",
                      quote(r.path), quote(r.agent, "/()"), r.query or "-", r.host, "-"])


def lines(entry_of, head=""):
    entries = map(entry_of, REQUESTS)
    return head + "".join((entry if isinstance(entry, str) else json.dumps(entry)) + "\n" for entry in entries)


def document(entry_of, **style):
    return json.dumps([entry_of(request) for request in REQUESTS], **style)


IIS_HEAD = ("#Software: Microsoft Internet Information Services 10.0\n#Version: 1.0\n#Date: 2025-01-13 12:00:00\n"
            "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) cs-host X-Tenant\n")
CLOUDFRONT_HEAD = ("#Version: 1.0\n#Fields: date time x-edge-location c-ip cs-method cs(Host) cs-uri-stem "
                   "cs(User-Agent) cs-uri-query x-host-header x-forwarded-for\n")

# Each log's text, and the fields of Request that it cannot give.
LOGS = {
    "caddy": (lines(caddy), ""),
    "traefik": (lines(traefik), ""),
    "istio-json": (lines(istio), ""),
    "envoy-gateway": (lines(envoy_gateway), ""),
    "nginx-json": (lines(nginx), ""),
    "nginx-json-in-parts": (lines(nginx_in_parts), ""),
    "array": (document(caddy), ""),
    "indented-array": (document(traefik, indent=2), ""),
    "indented-objects": ("\n".join(json.dumps(istio(request), indent=2) for request in REQUESTS), ""),
    "har": (har_file(list(map(har, REQUESTS)), indent=2), "client"),
    "har-on-one-line": (har_file(list(map(har, REQUESTS))), "client"),
    "envoy": (lines(envoy_text), "tenant"),
    "istio": (lines(lambda r: envoy_text(r, 'via_upstream - "-" ', " out|80 10.0.0.2:1 10.0.0.3:80 - x")), "tenant"),
    "application-load-balancer": (lines(load_balancer), "tenant"),
    "classic-load-balancer": (lines(lambda r: load_balancer(r, "")), "tenant"),
    "iis": (lines(iis, IIS_HEAD), ""),
    "cloudfront": (lines(cloudfront, CLOUDFRONT_HEAD), "tenant"),
}
