"""`sluice tenant`."""

import json
import re

import pytest

from harness import ROOT, run
from harness import one_back_end  # noqa: F401 (a fixture)
from tenants import RULES, call, charge, listed, put, tenant, usage


@pytest.fixture
def server(serve):
    return serve(config=RULES)


def headline(server, *arguments):
    return tenant(server, "show", *arguments).splitlines()[0]


def test_the_changes(server):
    assert tenant(server, "set", "a/b", "--plan", "pro", "--exempt") == "a/b: plan pro, exempt\n"
    assert tenant(server, "block", "a/b") == "a/b: plan pro, blocked, exempt\n"
    assert tenant(server, "set", "a/b", "--no-plan", "--no-exempt") == "a/b: no plan, blocked\n"
    assert tenant(server, "list").split() == "tenant plan blocked exempt a/b - yes no".split()
    assert json.loads(tenant(server, "unblock", "a/b", "--json"))["blocked"] is False
    charge(server, "yearly", "a/b", 5)
    charge(server, "rate", "a/b", 3)
    tenant(server, "set", "a/b", "--plan", "pro")
    assert tenant(server, "forget", "a/b") == "a/b: no plan\n" and tenant(server, "list") == "no tenants\n"
    assert tenant(server, "reset", "a/b", "--policy", "yearly") == "a/b: reset yearly\n"
    assert usage(server, "a/b", "rate")[1] == 3 and "nothing was reset" in tenant(server, "reset", "typo")
    assert "the plans are pro, tiny" in tenant(server, "set", "a/b", "--plan", "gold", status=2)
    assert "give what to set" in tenant(server, "set", "a/b", status=2)
    assert "is empty" in tenant(server, "reset", "a/b", "--policy", "", status=2)
    assert "\x1b" not in tenant(server, "block", "\x1b[2J") + tenant(server, "list") + tenant(server, "show", "\x1b[2J")


def test_a_change_goes_to_every_node(serve, server):
    other = serve(config=RULES)
    tenant(server, "block", "spam", "--admin", other.address["admin"])
    assert listed(server) == listed(other) == {"spam": (None, True, False)}


def test_show_gives_the_reason_on_its_first_line(server):
    assert headline(server, "acme") == "acme has used nothing: there is no bucket under that name."
    charge(server, "rate", "acme", 10)
    assert headline(server, "acme") == "acme is throttled by rate: 10 of 10 used; retry in 1d."
    put(server, "acme", plan="pro")
    shown = tenant(server, "show", "acme")
    assert shown.startswith("acme is within its limits now.") and "no bucket" not in shown
    assert re.search(r"^rate +ok +100 +10 +90 +10d +plan$", shown, re.M)
    assert "Another tenant is spelt acme: plan pro." in tenant(server, "show", "Acme")
    assert [charge(server, "rate", "acme", 3, resource="vm") for _ in range(2)] == ["admitted", "throttled"]
    assert headline(server, "acme") == "acme is throttled by rate (resource vm): 3 of 3 used; retry in 1d."
    put(server, "acme", exempt=True)
    assert "is exempt" in headline(server, "acme")
    put(server, "acme", blocked=True)
    assert "is blocked" in headline(server, "acme")
    assert json.loads(tenant(server, "show", "acme", "--json"))["policies"]["rate"]["used"] == 13
    server.config.write_text(RULES.replace("rate", "speed"))
    assert run("reload", "--admin", server.address["admin"]).returncode == 0
    assert "is blocked" in headline(server, "acme")


@pytest.mark.parametrize("used, cost, verdict", [(9000, 4000, "throttled"), (0, 40000, "too-costly")])
def test_show_names_the_budget_that_refused_a_dear_check(serve, used, cost, verdict):
    server = serve(config=RULES + '[policy.tokens]\nperiod = "24h"\nsubscription = { refill = 1, capacity = 10000 }')
    charge(server, "tokens", "llm", used)
    assert {charge(server, "tokens", "llm", cost) for _ in range(500)} == {verdict}
    shown = tenant(server, "show", "llm")
    assert shown.startswith(f"llm was lately refused by tokens, which has {10000 - used:,} of 10,000 left now; "
                            "a check that costs more than is left, or than the limit, is refused.\n")
    assert "tokens at least 500 times" in shown and "burst" not in shown and "spelling" not in shown


def test_a_spelling_that_another_overrules(serve):
    server = serve(config=RULES + '[policy.ic]\nignore_case = true\nwindow = "year"\nsubscription = { quota = 9 }')

    def warning(*arguments):
        done = run("tenant", *arguments, "--admin", server.address["admin"])
        assert done.returncode == 0
        return done.stderr

    assert warning("set", "acme", "--plan", "pro") == ""
    assert 'ignore case go by the settings of "acme"' in warning("block", "Acme")
    assert (charge(server, "ic", "Acme"), charge(server, "rate", "Acme")) == ("admitted", "blocked")
    shown = tenant(server, "show", "Acme", "--policy", "ic")
    assert shown.startswith("Acme is within its limits now.") and "go by the settings of acme" in shown
    assert headline(server, "Acme").endswith("403 until it is unblocked, except under policies that ignore case.")
    assert headline(server, "Acme", "--policy", "rate").endswith("403 until it is unblocked.")
    assert 'settings of "Acme"' in warning("forget", "acme") and charge(server, "ic", "acme") == "blocked"
    assert "another spelling is blocked" in headline(server, "acme")
    assert warning("set", "acme", "--exempt") == "" and "is exempt" in headline(server, "Acme", "--policy", "ic")


def test_reset_says_that_it_left_the_resources_alone(server):
    charge(server, "rate", "acme", 3, resource="vm")
    assert tenant(server, "reset", "acme") == ("acme: reset rate\nIts resources' buckets and quotas under rate were "
                                               "left alone; add --resource NAME to reset one.\n")
    assert charge(server, "rate", "acme", resource="vm") == "throttled"
    assert tenant(server, "reset", "acme", "--resource", "vm") == "acme: reset rate\n"
    assert charge(server, "rate", "acme", resource="vm") == "admitted"


def test_show_points_to_a_shared_limit_and_to_a_cost(serve):
    server = serve(config=RULES + """
[[route]]
path = "/**"
limits = [{ policy = "yearly", subscription = "{header:X-Tenant}", cost = 5 },
          { policy = "rate", subscription = "everyone", cost = 2 }]
""")
    charge(server, "rate", "everyone", 9)
    assert headline(server, "acme").startswith(
        "acme is within its own limits, but is throttled by rate (shared as everyone): 1 left, and a route costs 2")
    charge(server, "yearly", "acme", 997)
    assert headline(server, "acme").startswith("acme is throttled by yearly: 3 left, and a route costs 5")


def test_show_blames_a_closed_route_last(serve):
    server = serve(config=RULES + '[policy.export]\nwindow = "year"\nsubscription = { quota = 0 }\n')
    aside = "costs more than 0 under export, that is always refused"
    shown = tenant(server, "show", "acme")
    assert shown.startswith("acme has used nothing: there is no bucket under that name.") and aside in shown
    charge(server, "yearly", "acme", 999)
    assert headline(server, "acme").startswith("acme is refused by export")
    charge(server, "yearly", "acme")
    shown = tenant(server, "show", "acme")
    assert shown.startswith("acme is throttled by yearly") and aside in shown
    for name in ("acme", "keen"):
        charge(server, "export", name)
    assert headline(server, "acme").startswith("acme is throttled by yearly")
    assert headline(server, "keen").startswith("keen is refused by export")
    assert headline(server, "unseen", "--policy", "export").startswith("unseen is refused by export")


def test_a_short_row_leaves_the_settings_that_it_lacks(server):
    for name in ("c2", "c3"):
        put(server, name, blocked=True)
    done = run("tenant", "import", "-", "--admin", server.address["admin"],
               input="tenant,plan,blocked\nc2,pro\nc3,pro,\n")
    assert done.returncode == 0 and "line 2: the row has fewer cells" in done.stderr
    assert listed(server) == {"c2": ("pro", True, False), "c3": ("pro", False, False)}


def test_show_leaves_out_the_catalogues_unused_policies(serve):
    server = serve()
    charge(server, "UpdateVM", "acme")
    shown = tenant(server, "show", "acme")
    assert "UpdateVM" in shown and "PutVM" not in shown and len(shown.splitlines()) < 8
    assert "PutVM" in tenant(server, "show", "acme", "--all")


def test_import_reads_a_file_as_people_save_it(server):
    put(server, "acme", exempt=True)
    put(server, "globex", plan="pro", blocked=True)
    text = "\ufeffOur customers\r\n\r\nE-mail; Blocked ;Tenant;PLAN\r\na@b;FALSE;acme; Pro\r\n;;;\r\n;;globex;\r\n"
    text += ';1;"a;b";tiny\r\n;no;acme;pro\r\n'
    assert "nothing was changed" in tenant(server, "import", "-", "--dry-run", input=text)
    done = run("tenant", "import", "-", "--admin", server.address["admin"], input=text)
    assert (done.stdout, done.stderr) == ("imported 3 tenants, of which 3 changed\n",
                                          'sluice: the column "e-mail" is ignored\n')
    assert listed(server) == {"acme": ("pro", False, True), "a;b": ("tiny", True, False)}
    assert json.loads(tenant(server, "import", "-", "--json", input=text)) == {"tenants": 3, "changed": 0}


def test_import_checks_the_whole_file_first_and_names_the_line(server, tmp_path):
    path = tmp_path / "tenants.csv"
    good = b"tenant,plan,blocked\n" + b"".join(b"t%d,pro,no\n" % number for number in range(20_000))
    for last, cause in [(b"x,gold,no", "the plans are pro, tiny"), (b"x,pro,maybe", "yes or no"), (b",pro,no", "empty"),
                        (b"t7,tiny,no", "line 9 has other settings"), (b"M\xfcller,pro,no", "UTF-8"),
                        (b"1.23457E+11,pro,no", "rounded"), (b"x" * 513 + b",pro,no", "512"), (b'"x,pro,no', "quote")]:
        path.write_bytes(good + last)
        error = tenant(server, "import", path, status=2)
        assert "tenants.csv:20002: " in error and cause in error
    assert "tenant and any of plan" in tenant(server, "import", "-", input="acme,pro\n", status=2)
    assert listed(server) == {}
    path.write_bytes(good)
    assert tenant(server, "import", path) == "imported 20,000 tenants, of which 20,000 changed\n"


def test_list_writes_what_import_reads(serve, server):
    names = ["plain", "Plain", "tenant", "a,b", 'say "hi"', " padded ", "=1+1", "-2", "'x", "two\nlines", "é", b"\xff",
             "1E+5", "%41", "\ufeffx"]
    for number, name in enumerate(names):
        put(server, name, plan="pro", blocked=number % 2 == 0, exempt=number % 3 == 0)
    text = tenant(server, "list", "--csv")
    assert not re.search(r"(^|,)[-=+@]", text, re.M), "a spreadsheet would run it"
    other = serve(config=RULES)
    tenant(other, "import", "-", input=text)
    assert tenant(other, "list", "--json") == tenant(server, "list", "--json")
    assert len(listed(other)) == len(names) and call(other, "GET", b"\xff")["plan"] == "pro"


def test_the_manuals_transcript(serve):
    page = (ROOT / "docs/tenants.md").read_text()
    server = serve(config=re.search(r"^```toml\n(.*?)^```", page, re.M | re.S)[1])
    charge(server, "monthly", "acme", 30_000)
    transcript = re.search(r"^```console\n(.*?)^```", page, re.M | re.S)[1]
    steps = re.findall(r"^\$ sluice tenant (.*)\n((?:[^$\n].*\n|\n)*)", transcript, re.M)
    assert steps

    def without_times(text):
        return re.sub(r"\b(\d+(d|h|ms|m|s))+\b", "", text).split()

    for command, shown in steps:
        assert without_times(tenant(server, *command.split())) == without_times(shown)
