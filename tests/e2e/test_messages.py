"""Input that is valid or nearly so, but not what its writer meant, gets a message that says what was."""

import json
import re
import signal
import socket

import pytest

from harness import ROOT, run, wait_until

POLICY = '[policy.p]\nperiod = "1m"\nsubscription = { refill = 1, capacity = 1 }\n'
ROUTE = '[[route]]\npath = "/v1/{id}"\npolicy = "p"\nsubscription = "{id}"\n'
MONTHLY = POLICY.replace('"1m"', '"1M"')
MONTH_WARNING = 'sluice.toml:2: M means minutes, not months: the longest period is "24h"'


def override(*names):
    return f'{POLICY}[[override]]\npolicy = "p"\nfor = {json.dumps(names)}\n' + POLICY.splitlines()[2]


def route(path, subscription="everyone", more=""):
    return f"{POLICY}[[route]]\npath = '{path}'\npolicy = 'p'\nsubscription = '{subscription}'\n{more}"


@pytest.fixture
def with_file(tmp_path):
    def start(config, *command, **options):
        (tmp_path / "sluice.toml").write_text(config)
        return run(*command, "--config", "sluice.toml", cwd=tmp_path, **options)

    return start


@pytest.mark.parametrize("config, line, advice", [
    (MONTHLY, 2, 'if you mean minutes, write "1m"'),
    (POLICY.replace('"1m"', '" 1.5 M "'), 2, 'write "1m30s"'),
    (override("acme", "10.0.0.0/8"), 6, '"10.0.0.0/8" fits only a subscription of exactly that name; for takes no net'),
    (override("fd00::/8"), 6, "list each address"),
    (override("ent-*"), 6, "for takes no patterns, so list each subscription"),
    (override("^ent-"), 6, "for takes no patterns"),
    (override("*"), 6, "change the policy"),
    (override("acme, globex"), 6, 'write several as ["a", "b"]'),
    (override("acme "), 6, "remove the space"),
    (override("\x1b[2J*"), 6, r'"\x1b[2J*" fits only'),
    *[(route(f"/v1/{segment}/x"), 5, "fits only that very text; to fit any segment, write {id}")
      for segment in (":id", ":id.json", "<id>", "<int:id>", "[id]")],
    *[(route(f"/v1/{segment}"), 5, "write {name}") for segment in (r"(\d+)", "[0-9]+")],
    *[(route("/{tenant}", name), 7, '''all requests share that name; for the path's segment, write "{tenant}"''')
      for name in ("tenant", ":tenant", "$tenant")],
    (route("/{a}/{b}", "{a}", "resource = 'b'"), 8, 'write "{b}"'),
    (route("/**", "header:X-Tenant"), 7, 'write "{header:X-Tenant}"'),
    (route("/**", "$remote_addr"), 7, "a template may hold"),
    (route("/**", more="methods = ['any']"), 8, "leave methods out to fit all"),
])
def test_a_likely_mistake_loads_with_a_warning(with_file, config, line, advice):
    done = with_file(config, "policies")
    assert done.returncode == 0 and done.stdout.startswith("Policies: 16.")
    warning, = done.stderr.splitlines()
    assert warning.startswith(f"sluice: warning: sluice.toml:{line}: ") and advice in warning


@pytest.mark.parametrize("config", [
    *[POLICY.replace('"1m"', f'"{period}"') for period in ("1m", "1H30M", "1M30S", "1 Min", "1H")],
    override("10.0.0.1", "2001:db8::1", "team/7", "10.0.0.1/orders", "a@example.com"),
    route("/v1/things:batch/$metadata/%3Aid/{id}", "id-{id}"), route("/**"),
    "azure_catalogue = false\n" + (ROOT / "tables/azure/azure.toml").read_text(),
    (ROOT / "examples/azure-observed.toml").read_text(),
], ids=lambda config: str(len(config)))
def test_a_sound_file_gets_no_warning(with_file, config):
    done = with_file(config, "policies")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_generated_file_cannot_flood_the_log(with_file):
    lines = with_file(override(*[f"ent-{number}*" for number in range(5000)]), "policies").stderr.splitlines()
    assert len(lines) == 21 and '"ent-0*"' in lines[0] and lines[-1].endswith("sluice.toml: and 4,980 more")


def test_serve_and_each_kind_of_reload_give_the_warnings(serve):
    server = serve(config=MONTHLY)
    assert server.log().count(MONTH_WARNING) == 1
    done = run("reload", "--admin", server.address["admin"])
    assert (done.returncode, done.stdout) == (0, "reloaded\n") and MONTH_WARNING in done.stderr
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.log().count(MONTH_WARNING) == 3)
    server.config.write_text(POLICY)
    assert json.loads(server.request("admin", "POST", "/v1/reload").body) == {"reloaded": True}
    server.config.write_text(POLICY + "[server]\nbuckets = 5\n")
    assert "takes a restart" in run("reload", "--admin", server.address["admin"]).stderr


def test_a_flag_in_seconds_takes_no_unit(tmp_path):
    done = run("check", "p", "s", "--wait", "1M", "--server", f"unix:{tmp_path}/absent")
    assert done.returncode == 2 and "--wait" in done.stderr


@pytest.mark.parametrize("path, captures", [("/{a}/**/{b}", ": {a}, {b}\n"), ("/v1/:id", "captures nothing\n")])
def test_an_unknown_name_in_a_template_lists_what_one_may_hold(with_file, path, captures):
    done = with_file(route(path, "{id}"), "policies")
    assert done.returncode == 2 and done.stderr.endswith(captures)
    assert "has no {id}; a template may hold plain text, {header:NAME}, and what the path captures" in done.stderr


def log_of(*urls):
    return "time,method,url\n" + "".join(f"0,GET,{url}\n" for url in urls)


def test_a_replay_that_matches_nothing_names_the_commonest_paths(with_file, tmp_path):
    log = log_of(*[f"/rare/{number:02}" for number in range(30)], "/api/a?q=1", "https://host/api/a", "/api/a#x",
                 *["/<b>\x1b"] * 2)
    done = with_file(MONTHLY + ROUTE, "replay", "-", "--html", "page.html", input=log)
    assert done.returncode == 2 and "--config" not in done.stdout + done.stderr
    assert "no route of sluice.toml fits" in done.stderr and MONTH_WARNING in done.stderr
    listed = re.findall(r"^ +(\d+)  GET (.*)", done.stdout, re.M)
    assert listed == [("3", "/api/a"), ("2", r"/<b>\x1b"), *[("1", f"/rare/{number:02}") for number in range(8)]]
    page = (tmp_path / "page.html").read_text()
    assert "GET /api/a" in page and "<b>" not in page

    done = with_file(POLICY + ROUTE, "replay", "-", "--decisions", "-", input=log)
    assert (done.returncode, done.stdout.count("unmatched")) == (2, 35) and "3  GET /api/a" in done.stderr
    done = run("replay", "-", input=log)
    assert done.returncode == 2 and "name your own with --config" in done.stdout


def test_a_replay_fails_only_if_no_request_could_be_judged(with_file):
    config = POLICY + ROUTE + route("/orders", "{header:X-Tenant}").removeprefix(POLICY)
    for urls in (["/orders"] * 2, ["/orders", "/other"]):
        done = with_file(config, "replay", "-", input=log_of(*urls))
        assert done.returncode == 2 and "no request could be judged: the first error is at line 2" in done.stderr
    done = with_file(config, "replay", "-", input=log_of("/orders", "/other", "/v1/7"))
    assert done.returncode == 0 and "/other" not in done.stdout
    assert with_file(config, "replay", "-", input=log_of()).returncode == 0


def test_reload_takes_several_nodes_and_goes_on_past_a_failure(serve, tmp_path):
    files = [tmp_path / f"{name}.toml" for name in "abc"]
    for file in files:
        file.write_text(POLICY)
    nodes = [serve("--config", file) for file in files]
    a, b, c = (node.address["admin"] for node in nodes)
    done = run("reload", "--admin", f"{a},{b}", "--admin", f"{c}, {a}")
    assert (done.returncode, done.stdout) == (0, f"{a}: reloaded\n{b}: reloaded\n{c}: reloaded\n")

    files[0].write_text("nonsense = 1")
    files[2].write_text(MONTHLY)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{unheard.getsockname()[1]}"
        done = run("reload", "--admin", f"{a},{down},{c}")
    assert (done.returncode, done.stdout) == (2, f"{c}: reloaded\n")
    assert re.fullmatch(f"sluice: {a}: .*nonsense.*\nsluice: {down}: no answer.*\nsluice: {c}: warning: .*\n",
                        done.stderr)
    assert [node.stats()["reloads"] for node in nodes] == [1, 1, 2]


@pytest.mark.parametrize("config, names", [
    ("azure_catalogue = false\n" + POLICY, "p my-subscription"),
    ("azure_catalogue = false\n" + POLICY.replace("subscription", "resource"), "p my-subscription my-resource"),
    (POLICY.replace("policy.p", "policy.UpdateVM"), "UpdateVM my-subscription"),
    (POLICY, "p my-subscription"),  # the file's own policy comes before the catalogue's
])
def test_the_banner_suggests_only_the_levels_that_the_policy_has(serve, config, names):
    server = serve(config=config)
    command = re.search("Try: sluice (.*)", server.banner)[1]
    assert command == f"check {names} --server {server.address['native']}"
    assert run(*command.split()).returncode == 0
