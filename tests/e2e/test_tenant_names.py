"""Tenants whose names come from a route: credentials and clients' addresses."""

import json

import pytest

from harness import run
from harness import one_back_end  # noqa: F401 (a fixture)
from tenants import call, listed, put, put_all, tenant

SECRET = "sekret-of-16-byt"
RULES = """
azure_catalogue = false
[policy.k]
window = "year"
subscription = { quota = 2 }
[plan.pro]
k = { subscription = { quota = 5 } }
[[route]]
path = "/token"
policy = "k"
subscription = "{bearer}"
[[route]]
path = "/client"
policy = "k"
subscription = "{client}"
"""


@pytest.fixture
def server(serve):
    return serve(config=RULES)


def status(server, path, token="none", client="192.0.2.1"):
    headers = {"X-Forwarded-Uri": path, "X-Forwarded-Method": "GET", "Authorization": "Bearer " + token,
               "X-Forwarded-For": client}
    return server.request("http", "GET", "/v1/auth", headers=headers).status


def refusals_of(server, name):
    """Each way to name a tenant must refuse this name. Returns the errors."""
    errors = [tenant(server, command, name, status=2) for command in ("block", "unblock", "show", "reset", "forget")]
    errors.append(tenant(server, "import", "-", input=f"tenant,blocked\nfine,yes\n{name},yes\n", status=2))
    assert ":3: " in errors[-1]
    response = server.request("admin", "POST", "/v1/tenants", [{"name": "fine", "blocked": True}, {"name": name}])
    assert response.status == 400 and listed(server) == {}
    return errors + [json.loads(response.body)["error"]["message"]]


def test_a_digest_is_refused_and_its_credential_is_found(server):
    assert [status(server, "/token", SECRET) for _ in range(4)] == [200, 200, 429, 429]
    digest = server.stats()["top_subscriptions"][0]["subscription"]
    assert all("name the credential itself" in error and "xxhsum" in error for error in refusals_of(server, digest))
    assert "credential itself" in tenant(server, "reset", SECRET, "--resource", digest, status=2)
    assert tenant(server, "reset", SECRET) == f"{digest}: reset k\n"
    shown = tenant(server, "show", SECRET)
    assert shown.startswith(f"{digest} was lately refused by k,") and "at least 2 times" in shown


@pytest.mark.parametrize("template, name, cure", [
    ("{client}", "2001:db8:5::1", "2001:db8:5::/64"), ("{client}", "2001:DB8:5:0::/64", "2001:db8:5::/64"),
    ("{client}", "[2001:db8:5::1]:443", "2001:db8:5::/64"), ("{client}", "203.0.113.7:80", "203.0.113.7"),
    ("{client}", "::ffff:203.0.113.7", "203.0.113.7"), ("{client}", "203.0.113.7/32", "203.0.113.7"),
    ("{client}", "203.0.113.0/24", "203.0.113.0"), ("{client}", "2001:db8::/32", "2001:db8::/64"),
    ("ip:{client}", "203.0.113.7", "ip:203.0.113.7"), ("ip:{client}", "ip:2001:db8::1", "ip:2001:db8::/64")])
def test_an_address_that_no_client_has_is_refused_with_one_that_works(serve, template, name, cure):
    server = serve(config=RULES.replace("{client}", template))
    assert all(f'"{cure}"' in error for error in refusals_of(server, name))
    assert tenant(server, "block", cure) == f"{cure}: no plan, blocked\n"
    assert status(server, "/client", client=cure.removeprefix("ip:").removesuffix("/64")) == 403


def test_an_address_that_a_header_could_carry_gets_a_warning(serve):
    server = serve(config=RULES.replace("{bearer}", "{header:X-Tenant}"))
    for arguments in (("block", "2001:db8::1"), ("show", "2001:db8::1"), ("import", "-")):
        done = run("tenant", *arguments, "--admin", server.address["admin"], input="tenant,plan\n2001:db8::1,pro\n")
        assert done.returncode == 0 and "warning" in done.stderr and 'write "2001:db8::/64"' in done.stderr
    assert listed(server) == {"2001:db8::1": ("pro", True, False)}
    assert "warning" in put(server, "10.0.0.0/8", blocked=True) and "warning" not in put(server, "10.0.0.1")


def test_settings_that_a_new_prefix_strands_can_be_forgotten(server):
    put(server, "2001:db8::/64", blocked=True)
    server.config.write_text("ipv6_prefix = 48\n" + RULES)
    assert run("reload", "--admin", server.address["admin"]).returncode == 0
    assert 'write "2001:db8::/48"' in tenant(server, "block", "2001:db8::/64", status=2)
    tenant(server, "forget", "2001:db8::/64")
    assert listed(server) == {}


def test_only_a_backup_shows_a_credential(server):
    put_all(server, [{"name": SECRET.upper() + "b", "plan": "pro"}, {"name": "192.0.2.1", "blocked": True}])
    texts = [tenant(server, command, SECRET + "B") for command in ("block", "show", "unblock", "reset", "forget")]
    assert "Another tenant is spelt digest:" in texts[1]
    texts += [json.dumps(call(server, "GET", SECRET + "B")["other_spellings"]), tenant(server, "list")]
    assert "192.0.2.1" in texts[-1] and "digest:" in texts[-1]
    for rows in ("SEKRET,pro,no\nSEKRET,,no", "x,SEKRET,no", "x,pro,SEKRET", "SEKRET\x01,pro,no"):
        texts.append(tenant(server, "import", "-", input=f"tenant,plan,blocked\n{rows}\n", status=2))
    assert "sekret" not in "".join(texts).lower()
    assert SECRET.upper() + "b,pro,no,no" in tenant(server, "list", "--csv")


@pytest.mark.parametrize("other_key, is_readable", [("{header:X-Tenant}", True), ("{bearer}", False)])
def test_a_short_name_is_readable_unless_every_route_counts_by_a_credential(serve, other_key, is_readable):
    server = serve(config=RULES.replace("{client}", other_key))
    for name, is_shown in (("acme", is_readable), ("x" * 15, is_readable), ("y" * 16, False)):
        for text in (tenant(server, "block", name), tenant(server, "show", name), tenant(server, "list")):
            assert (name in text) == is_shown


def test_a_long_token_is_hashed_as_the_routes_hash_it(serve):
    server = serve(config=RULES + """
[policy.folded]
window = "year"
ignore_case = true
subscription = { quota = 2 }
[[route]]
path = "/folded"
policy = "folded"
subscription = "{bearer}"
""")
    token = "Ab" * 400

    def statuses():
        return {status(server, path, token) for path in ("/token", "/folded")}

    assert [statuses() for _ in range(3)] == [{200}, {200}, {429}]
    view = call(server, "GET", token)
    assert view["name"].startswith("xxh128:") and [each["used"] for each in view["policies"].values()] == [2, 2]
    assert "is throttled by" in tenant(server, "show", token)
    for block in (lambda: tenant(server, "block", token), lambda: put_all(server, [{"name": token, "blocked": True}]),
                  lambda: tenant(server, "import", "-", input=f"tenant,blocked\n{token},yes\n")):
        block()
        assert statuses() == {403}
        tenant(server, "forget", token)
        tenant(server, "reset", token)
        assert statuses() == {200} and listed(server) == {}
