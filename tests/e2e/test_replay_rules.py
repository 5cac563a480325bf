"""`sluice replay` and `sluice policies` on an API's whole rule set."""

import re

import pytest

from harness import ROOT, run, shared_file
from replays import decisions, keyed_by, policy, route, table, verdicts

API = re.search(r"```toml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)[1]
TOKEN = "s3cret" * 150


def access_line(client, request="GET /a", more=""):
    return f'{client} - - [01/Jan/2025:12:00:00 +0000] "{request} HTTP/1.1" 200 5 "-" "a \\" b"{more}'


def test_the_recorded_log_of_two_clients(tmp_path):
    (tmp_path / "a.toml").write_text(keyed_by("{client}", 2))
    done = run("replay", shared_file("inputs/per-client.log"), "--config", tmp_path / "a.toml")
    assert "3 admitted, 1 throttled" in done.stdout
    assert ["p", "default", "192.0.2.1", "(all)", "3", "1", "3"] in table(done)


def test_an_access_log_gives_the_client_also_behind_a_proxy(replay):
    config = 'trusted_proxies = "10.0.0.0/8"\nexempt = "203.0.113.0/24"\npreflight = "free"\n' + keyed_by("{client}")
    lines = {
        access_line("192.0.2.1", "OPTIONS /a"): "admitted",
        access_line("192.0.2.1"): "admitted",
        access_line("::ffff:192.0.2.1", more=' "-"'): "throttled",
        access_line("10.0.0.7", more=' "203.0.113.9, 192.0.2.1"'): "throttled",
        access_line("api.example.com:443 192.0.2.1", more=' "0.003"'): "throttled",
        access_line("2001:db8::1"): "admitted",
        access_line("2001:db8::2"): "throttled",
        access_line("203.0.113.9"): "admitted",
        access_line("203.0.113.9", "GET /b"): "admitted",
        access_line("a.name.example"): "error",
    }
    done = replay(lines, "--decisions", "-", config=config, header="")
    assert verdicts(done) == list(lines.values())
    assert "line 11: the request needs a client's address" in done.stderr
    assert "Of the admitted, 3 met no limit." in replay(lines, config=config, header="").stdout


@pytest.mark.parametrize("key, column, first, same, other", [
    ("{client}", "Client", "192.0.2.1", "192.0.2.1:50001", "192.0.2.2"),
    ("{client}", "remote_addr", "::1", "::2", "1::1"),
    ("{client}", "X-Forwarded-For", "192.0.2.1", '"x, 192.0.2.1"', "192.0.2.2"),
    ("{bearer}", "Authorization", "Bearer x", "bearer x", "Bearer y"),
    ("{bearer}", "bearer", "x", "x", "y"),
    ("{header:X-Tenant}", "X Tenant", "a", "a", "b"),
    ("{header:X-Tenant}", "http_x_tenant", "a", "a", "b"),
    ("{header:x_tenant}", "x_tenant", "a", "a", "b"),
    ("{cookie:c}", "Cookie", "c=1", "d=2; c=1", "c=2"),
    ("{host}", "Host", "a.example", "A.example:443", "b.example"),
])
def test_a_column_gives_a_built_in_key(replay, key, column, first, same, other):
    done = replay([f"0,GET,/,{cell}" for cell in (first, same, other, "")], "--decisions", "-", config=keyed_by(key),
                  header=f"time,method,url,{column}")
    assert verdicts(done) == ["admitted", "throttled", "admitted", "error"]


def test_a_refused_group_charges_none_of_its_limits(replay):
    config = policy("tenant", 5) + policy("all", 3) + route(("tenant", "{query:t}"), ("all", "everyone"))
    rows = ["0,GET,/?t=a"] * 10
    summary = table(replay(rows, config=config))
    assert ["all", "10", "7", "subscription", "3/1m", "3", "0", "10"] in summary
    assert ["tenant", "10", "0", "subscription", "5/1m", "5", "2", "10"] in summary
    assert [list(row.values())[3:] for row in decisions(replay(rows, "--decisions", "-", config=config))[2:4]] == [
        ["admitted", "all", "", "0", "0"], ["throttled", "all", "", "0", "60000"]]


def test_a_limit_in_shadow_does_not_spare_the_others(replay):
    config = policy("trial", 1, "shadow = true") + policy("p", 3) + route(("trial", "{query:t}"), ("p", "everyone"))
    rows = ["0,GET,/?t=a", "0,GET,/?t=a", "0,GET,/", "0,GET,/?t=a"]
    assert verdicts(replay(rows, "--decisions", "-", config=config)) == ["admitted"] * 3 + ["throttled"]
    assert ["trial (shadow)", "3", "1", "subscription", "1/1m", "1", "0", "2"] in table(replay(rows, config=config))


def test_a_quota_follows_the_logs_calendar(replay):
    config = '[policy.p]\nwindow = "month"\nsubscription = { quota = 100 }\n' + route(("p", "everyone"))
    times = ["2025-01-31T23:59:59Z", "2025-02-01T00:00:00Z", "2025-02-28T00:00:00Z", "2031-02-01T00:00:00Z"]
    rows = [f"{time},GET,/" for time in times for _ in range(150)]
    decided = decisions(replay(rows, "--decisions", "-", config=config))
    assert [sum(row["verdict"] == "admitted" for row in decided if row["time"] == time) for time in times] == [
        100, 100, 0, 100]
    assert (decided[149]["retry_after_ms"], decided[300]["retry_after_ms"]) == ("1000", "86400000")
    assert ["p", "600", "300", "subscription", "each month", "100", "0", "300"] in table(replay(rows, config=config))


def test_the_largest_quota_is_reported_whole(replay):
    config = '[policy.p]\nwindow = "year"\nsubscription = { quota = 8_000_000_000 }\n' + route(("p", "everyone"))
    row, = decisions(replay(["0,GET,/"], "--decisions", "-", config=config))
    assert row["subscription_remaining"] == "7999999999"


@pytest.mark.parametrize("token", [TOKEN, "s3cret"], ids=len)
@pytest.mark.parametrize("key", ["{bearer}", "{header:Authorization}", "{cookie:c}", "{query:api_key}"])
def test_no_report_shows_a_credential(replay, tmp_path, key, token):
    query = f"&%61pi_key={token}" if "query" in key else ""
    rows = [f"0,GET,/a?x=1{query}&y=2,Bearer {token},c={token}"] * 2
    options = {"config": keyed_by(key), "header": "time,method,url,Authorization,Cookie"}
    summary, decided = replay(rows, "--html", "page.html", **options), replay(rows, "--decisions", "-", **options)
    page = (tmp_path / "page.html").read_text()
    assert "s3cret" not in summary.stdout + summary.stderr + decided.stdout + decided.stderr + page
    digest, = re.findall(r"digest:[0-9a-f]{8}", summary.stdout)
    assert digest in page and verdicts(decided) == ["admitted", "throttled"]
    assert decisions(decided)[0]["url"] == f"/a?x=1{query}&y=2".replace(token, digest)


@pytest.mark.parametrize("url, shown", [
    ("/b/x?access_token=s3cret&n=1", "/b/x?access_token=*&n=1"),
    ("/q/x?API_KEY=s3cret;s3cret&key=&keyword=a@b", "/q/x?API_KEY=*&key=&keyword=a@b"),
    ("https://u:s3cret@s3cret@api.example.com/v1/@ada", "https://*@api.example.com/v1/@ada"),
    ("//u:s3cret@api.example.com/x", "//*@api.example.com/x"),
    ("u:s3cret@api.example.com:443", "*@api.example.com:443"),
    ("/tokens/a=b;jsessionid=s3cret/c#id_token=s3cret", "/tokens/a=b;jsessionid=*/c#id_token=*"),
    ("/in?next=https://u:s3cret@h/x?sig=s3cret&n=%41", "/in?next=https://*@h/x?sig=*&n=%41"),
    ("/in?next=%2Fx%3Ftoken%3Ds3cret&back=%2Fx%3Fn%3D1", "/in?next=*&back=%2Fx%3Fn%3D1"),
    ("Bearer s3cret", "Bearer *"),
])
def test_a_url_shows_no_credential_whatever_the_routes_use(replay, tmp_path, url, shown):
    row, = decisions(replay([f"0,GET,{url}"], "--decisions", "-", config=keyed_by("everyone")))
    assert re.sub("digest:[0-9a-f]{8}", "*", row["url"]) == shown
    unmatched = replay([f"0,GET,{url}"], "--html", "page.html")
    assert "unmatched paths" in unmatched.stdout
    assert "s3cret" not in unmatched.stdout + unmatched.stderr + (tmp_path / "page.html").read_text()
    for swapped, cause in [(f"{url},GET,0", "the time"), (f"0,{url},GET", "the method")]:
        done = replay([swapped])
        assert done.returncode == 2 and cause in done.stderr and "s3cret" not in done.stderr


def test_a_name_that_is_a_url_shows_no_credential(replay):
    done = replay(["0,GET,/,https://h/?token=s3cret,/?key=s3cret"] * 2, config=keyed_by("{header:Referer}"),
                  header="time,method,url,referer,region")
    assert "https://h/?token=digest:" in done.stdout and "s3cret" not in done.stdout


def test_routes_with_hosts_need_one_from_the_log_or_the_flag(replay):
    lines = [access_line("198.51.100.1", "GET /v1/a")] * 11
    done = replay(lines, config=API, header="")
    assert done.returncode == 2 and "name theirs with --host" in done.stderr
    with_hosts = ["api.example.com:443 " + line for line in lines]
    for rows, flags in [(lines, ["--host", "api.example.com"]), (with_hosts, [])]:
        done = replay(rows, *flags, config=API, header="")
        assert "10 admitted, 1 throttled" in done.stdout and done.stderr == ""


def test_tenants_bring_their_plans_and_blocks(replay, tmp_path):
    tenants = tmp_path / "tenants.csv"
    tenants.write_text("tenant,plan,blocked,exempt\nbig,Pro,,\nbad,,yes,\nours,,,yes\n")
    rows = [f"0,GET,https://api.example.com/v1/a,{tenant}" for tenant in ("small", "big", "bad", "ours")
            for _ in range(120)]
    options = {"config": API, "header": "time,method,url,X-Tenant"}
    done = replay(rows, "--tenants", tenants, **options)
    assert "230 admitted, 130 throttled, 120 blocked" in done.stdout
    assert ["subscription (plan pro)", "100/1s", "100", "0", "120"] in table(done)
    assert ["subscription (plan pro)", "each month", "1,000,000", "999,900", "120"] in table(done)
    blocked = decisions(replay(rows, "--tenants", tenants, "--decisions", "-", **options))[240]
    assert (blocked["verdict"], blocked["retry_after_ms"]) == ("blocked", "")

    assert "would overwrite an input" in replay(rows, "--tenants", tenants, "--html", tenants, **options).stderr
    assert "only one" in replay(rows, "--tenants", "-", **options).stderr
    tenants.write_text("tenant,plan\nbig,gold\n")
    done = replay(rows, "--tenants", tenants, **options)
    assert done.returncode == 2 and "tenants.csv:2: " in done.stderr and "gold" in done.stderr


def test_the_names_of_tenants_are_read_as_import_reads_them(replay, tmp_path):
    def replayed(key, row):
        (tmp_path / "tenants.csv").write_text(f"tenant,blocked\n{row}\n")
        return replay([f"0,GET,/a,Bearer {TOKEN},192.0.2.1"], "--tenants", tmp_path / "tenants.csv",
                      config="azure_catalogue = false\n" + keyed_by(key), header="time,method,url,Authorization,client")

    assert "1 blocked" in replayed("{bearer}", f"{TOKEN},yes").stdout
    slipped = replayed("{bearer}", "yes,s3cret")
    assert slipped.returncode == 2 and "tenants.csv:2: " in slipped.stderr and "s3cret" not in slipped.stderr
    assert 'write "2001:db8::/64"' in replayed("{client}", "2001:db8::1,yes").stderr
    short = replayed("{client}", "192.0.2.1")
    assert short.returncode == 0 and "line 2: the row has fewer cells" in short.stderr


@pytest.fixture
def policies(tmp_path):
    def start(config):
        (tmp_path / "a.toml").write_text(config)
        return run("policies", "--config", "a.toml", cwd=tmp_path)

    return start


def test_policies_prints_every_kind_with_plans_hosts_and_limits(policies):
    done = policies(API + '[policy.jobs]\nhold = "2m"\nsubscription = { concurrent = 5 }\n'
                    "[policy.tokens]\nsubscription = { refill = 1, capacity = 2, overdraft = 3000 }\n")
    assert done.stderr == "" and 'headers = "x-ratelimit"' in done.stdout
    for row in (["trusted_proxies: 10.0.0.0/8"], ["exempt: 192.0.2.0/24"], ["preflight: free"],
                ['refusal_body: {"error":"rate_limited","limit":"{policy}","retry_after":{retry_after}}'],
                ["jobs", "-", "5 at once", "2m", "hold"],
                ["monthly", "-", "quota 30,000", "month", "window in UTC"],
                ["tokens", "-", "2 (+1), overdraft 3,000", "1m", "stepped"],
                ["pro", "monthly", "-", "quota 1,000,000"],
                ["rate", "1", "{header:X-Tenant} or {client}", "-", "all", "/v1/** on api.example.com"],
                ["+ monthly", "1", "{header:X-Tenant} or skip", "-"],
                ["+ database", "2", "everyone", "-"]):
        assert row in table(done)


def override(*names):
    return f'[[override]]\npolicy = "p"\nfor = {list(names)}\nsubscription = {{ refill = 9, capacity = 9 }}\n'


@pytest.mark.parametrize("key", ["{bearer}", "{header:Authorization}", "{header:X-Api-Key}"])
def test_policies_shows_an_overridden_credential_as_a_digest(policies, key):
    done = policies(keyed_by([key, "{client}"]) + override("s3cret", TOKEN, "2001:db8::/64")
                    + override(*[f"s3cret{number}" for number in range(4)]))
    assert done.stderr == "" and "s3cret" not in done.stdout
    assert done.stdout.count("digest:") == 3 and "2001:db8::/64" in done.stdout


@pytest.mark.parametrize("token", [TOKEN, "s3cret"], ids=len)
@pytest.mark.parametrize("scheme", ["Bearer", "bearer", "BEARER "])
def test_an_override_fits_every_spelling_of_bearer(replay, scheme, token):
    rows = [f"0,GET,/,{sent} {token}" for sent in ["Bearer", "bearer", "Bearer "] * 4]
    done = replay(rows, config=keyed_by("{header:Authorization}") + override(f"{scheme} {token}"),
                  header="time,method,url,Authorization")
    assert "9 admitted, 3 throttled" in done.stdout and done.stderr == ""


def costing(cost, key="{client}", more=""):
    return f'[[route]]\npath = "/**"\npolicy = "p"\nsubscription = "{key}"\ncost = {cost}\n{more}\n'


NO_QUOTA = '[policy.p]\nwindow = "day"\nsubscription = { quota = 0 }\n'
PLAN = "[plan.pro]\np = { subscription = { refill = 9, capacity = 9 } }\n"
BOTH_LEVELS = policy("p", 9, "resource = { refill = 1, capacity = 1 }")


@pytest.mark.parametrize("config", [
    policy("p", 5) + costing(5),
    policy("p", 5) + PLAN + costing(9),
    policy("p", 5) + costing(9) + override("192.0.2.1"),
    policy("p", 5) + costing(9, "everyone") + override("everyone"),
    BOTH_LEVELS + costing(9),
    NO_QUOTA + costing(0),
    NO_QUOTA + "[plan.pro]\np = { subscription = { quota = 1 } }\n" + costing(1),
    policy("p", 5) + PLAN,
    keyed_by(["{header:X-Tenant}", "guest"]) + PLAN,
    keyed_by("{header:Authorization}") + override("bearer x", "Bearer x"),
], ids=lambda text: str(len(text)))
def test_limits_that_fit_their_routes_load_in_silence(policies, config):
    done = policies(config)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("table_above", [policy("p", 1), keyed_by("x"), "[server]\n", "[plan.pro]\n", "[policy]\n"],
                         ids=len)
@pytest.mark.parametrize("key", ["exempt", "trusted_proxies", "headers"])
def test_a_top_level_key_below_a_table_is_told_where_to_go(policies, table_above, key):
    done = policies(f"{table_above}{key} = []\n")
    assert done.returncode == 2 and f"{key} is a top-level key, so move it above the first table" in done.stderr


@pytest.mark.parametrize("config, advice", [
    (policy("p", 5) + costing(6), "a.toml:8: a cost of 6 is above the capacity of policy p, which is 5"),
    (policy("p", 5) + PLAN + costing(10) + override("192.0.2.1"), "no request can pay it"),
    (policy("p", 5) + costing(9, "everyone") + override("acme"), "no request can pay it"),
    (BOTH_LEVELS + PLAN + costing(2, more='resource = "{method}"'), "capacity of policy p, which is 1"),
    (NO_QUOTA + policy("q", 1) + route(("q", "x"), ("p", "x")), "a cost of 1 is above the quota of policy p"),
    (keyed_by("everyone") + PLAN, "charge policy p only to a fixed name"),
    ('exempt = ["0.0.0.0/0"]', "no route limits any of them"),
    ('exempt = ["::/0"]', "no route limits any of them"),
    (keyed_by("{header:Authorization}") + override("bearer x") + override("Bearer x"), "keep one of the two"),
    (keyed_by("client"), 'write "{client}"'),
    (keyed_by("cookie:id"), 'write "{cookie:id}"'),
    (keyed_by("{header:X-Forwarded-For}"), "write {client}"),
    (keyed_by(["everyone", "{client}"]), '"{client}" is never used'),
    (keyed_by("{client}") + override("2001:DB8::1"), '{client} calls this one "2001:db8::/64"'),
    (keyed_by("{client}") + override("10.0.0.0/8"), "with exempt"),
    ('trusted_proxies = "0.0.0.0/0"', "list only your proxies' networks"),
    ('refusal_body = "Wait {wait} s"', "{wait} is sent as it stands"),
], ids=lambda text: str(len(text)))
def test_a_likely_mistake_with_keys_loads_with_a_warning(policies, config, advice):
    done = policies(config)
    warning, = done.stderr.splitlines()
    assert done.returncode == 0 and re.match(r"sluice: warning: a.toml:\d+: ", warning) and advice in warning
