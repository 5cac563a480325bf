"""--rls-config: its flags, `sluice policies`, and a folder that changes under a running server."""

import itertools
import os
import re
import shlex
import shutil
import signal
import threading

import pytest

from harness import refusal_to_serve, run, shared_file, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from rls import request, write_rules

POLICY = "[policy.p]\nsubscription = { refill = 1, capacity = %d }\n"


def rules(limit, domain="a"):
    return f"domain: {domain}\ndescriptors:\n- key: k\n  rate_limit: {{unit: day, requests_per_unit: {limit}}}\n"


def status_of(client, domain="a", hits=0):
    entries = [{"key": "k", "value": "v"}]
    return client.call(request(domain, {"entries": entries, "hitsAddend": hits}))["statuses"][0]


def limit_of(client, domain="a"):
    return status_of(client, domain).get("currentLimit", {}).get("requestsPerUnit")


def metric(server, name):
    return int(re.search(rf"^{name} (\d+)$", server.request("admin", "GET", "/metrics").body.decode(), re.M)[1])


def reload(server):
    return server.request("admin", "POST", "/v1/reload")


def swap_link(link, target):
    draft = link.with_name("..draft")
    draft.symlink_to(target)
    draft.replace(link)


class ConfigMap:
    """A mounted ConfigMap, updated in the kubelet's order: the data, then the links, then the old data."""

    def __init__(self, folder, files):
        self.folder, self.numbers, self.data = folder, itertools.count(), None
        folder.mkdir()
        self.update(files)

    def update(self, files, mends_links=True):
        old, self.data = self.data, write_rules(self.folder / f"..{next(self.numbers)}", files)
        swap_link(self.folder / "..data", self.data.name)
        linked = {name for name in os.listdir(self.folder) if not name.startswith(".")}
        for name in (linked ^ set(files)) if mends_links else ():
            if name in files:
                (self.folder / name).symlink_to(f"..data/{name}")
            else:
                (self.folder / name).unlink()
        if old:
            shutil.rmtree(old)


def test_the_port_opens_only_with_the_rules(serve, serve_rls):
    assert "rls" not in serve().address
    assert "rls" not in serve_rls({"a": rules(1)}, "--rls-port", "off").address
    assert "rls" in serve_rls({"a": rules(1)}).address


@pytest.mark.parametrize("flags", ["--rls-port 0", "--rls-refusals free", "--rls-headers", "--rls-header-names a,b,c",
                                   "--rls-near-limit 50", "--rls-merge-domains"])
def test_the_other_flags_need_the_rules(flags):
    assert f"{flags.split()[0]} needs --rls-config" in refusal_to_serve(*flags.split())


def test_a_bad_start_names_its_cause_and_saves_nothing(tmp_path, state):
    folder = write_rules(tmp_path / "rules", {"a.yaml": rules("many")})
    assert f"{folder}/a.yaml:4: requests_per_unit" in refusal_to_serve("--rls-config", folder, "--state", state)
    assert not state.exists()
    assert "0 to 100" in refusal_to_serve("--rls-config", folder, "--rls-near-limit", 101)
    assert "three header names" in refusal_to_serve("--rls-config", folder, "--rls-header-names", "a")
    assert "is empty" in refusal_to_serve("--rls-config", "")
    (tmp_path / "a.toml").write_text("[server]\nrls_headers = true\n")
    assert "rls_headers under [server] needs rls_config" in refusal_to_serve("--config", tmp_path / "a.toml")


def test_the_settings_come_from_the_file_too(serve, rls_client, tmp_path):
    write_rules(tmp_path / "rules", {"a": rules(1), "b": "domain: a"})
    server = serve(config='[server]\nrls_config = "rules"\nrls_port = 0\nrls_refusals = "free"\nshadow = true\n'
                          'rls_header_names = "L,M,N"\nrls_merge_domains = true\n')
    response = rls_client(server, "json").call(request("a", "k=v", hitsAddend=2))
    assert (response["overallCode"], response["statuses"][0]["code"]) == ("OK", "OVER_LIMIT")
    assert [header["key"] for header in response["responseHeadersToAdd"]] == ["L", "M", "N"]
    assert status_of(rls_client(server, "json"))["limitRemaining"] == 1
    assert "rls" in server.address
    shown = run("policies", "--config", server.config).stdout
    assert "UpdateVM" in shown and "Refusals are free" in shown


def test_the_banner_suggests_a_command_that_reaches_a_rule(serve_rls):
    server = serve_rls({"a": "domain: my shop\ndescriptors:\n- key: free\n- key: k\n  value: $(x)*\n  descriptors:\n"
                             "  - {key: user, rate_limit: {unit: day, requests_per_unit: 7}}\n"})
    command = server.banner.split("Try: sluice ")[1]
    assert command.startswith("check --rls 'my shop' 'k=$(x)*' user=example --server ")
    done = run(*shlex.split(command))
    assert done.returncode == 0 and "a:7" in done.stdout


def test_policies_prints_the_rules_and_the_warnings(tmp_path):
    folder = write_rules(tmp_path / "rules", {".hidden": "[", "b": 'domain: "\\e[2J"', "a.yml": rules(1200) + (
        "  descriptors:\n  - {key: path, value: /x*, share_threshold: yes, rate_limit: {unlimited: yes, name: n}}\n"
        "- {key: k, value: friend, shadow_mode: true}\n")})
    (folder / "old").mkdir()
    done = run("policies", "--rls-config", "rules", cwd=tmp_path)
    assert done.returncode == 0 and done.stdout == """\
Rate-limit domains: 2. Rules: 2. Refusals are charged. A key alone counts each of its values apart.

domain a
descriptor  limit          place    options
k           1,200 per day  a.yml:3
  path=/x*  unlimited      a.yml:6  name n, share_threshold
k=friend    no limit       a.yml:7  shadow_mode

domain \\x1b[2J
It has no descriptors.
"""
    assert re.findall(r"warning: (\S+): ", done.stderr) == ["rules/old", "rules/a.yml:7"]
    assert "Rules: 2." in run("policies", "--rls-config", folder / "a.yml").stdout


def test_the_recorded_configuration_loads_without_a_warning():
    done = run("policies", "--rls-config", shared_file("rls/config"))
    assert (done.returncode, done.stderr) == (0, "") and "Rules: 8." in done.stdout


def make_sparse(path):
    with path.open("w") as file:
        file.truncate(1 << 40)


@pytest.mark.parametrize("make, cause", [
    (lambda path: path.parent.rmdir(), "No such file"),
    (lambda path: None, "has no files"),
    (lambda path: path.mkdir(), "subfolders are not read"),
    (os.mkfifo, "a pipe"),
    (lambda path: path.symlink_to("gone"), "leads nowhere"),
    (lambda path: path.symlink_to(path), "symbolic links"),
    (make_sparse, "32 MiB"),
    (lambda path: path.write_bytes(b"\x1f\x8b\x08"), "compressed"),
    (lambda path: [path.with_name(str(n)).touch() for n in range(1025)], "1,024 files"),
])
def test_a_folder_that_cannot_be_read_is_refused(tmp_path, make, cause):
    (tmp_path / "rules").mkdir()
    make(tmp_path / "rules" / "a")
    done = run("policies", "--rls-config", "rules", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("sluice: rules") and cause in done.stderr


def test_edits_are_followed_and_counters_go_on(serve_rls, rls_client):
    server = serve_rls({"a": rules(5)})
    client = rls_client(server, "json")
    status_of(client, hits=3)
    (server.rules / "a").write_text(rules(9))
    (server.rules / "b").write_text(rules(1, "b"))
    wait_until(lambda: (limit_of(client), limit_of(client, "b")) == (9, 1))
    (server.rules / "b").unlink()
    wait_until(lambda: limit_of(client, "b") is None)
    assert status_of(client)["limitRemaining"] == 6


def test_a_configmap_and_a_link_to_the_folder_are_followed(serve_rls, rls_client, tmp_path):
    config_map = ConfigMap(tmp_path / "map", {"a": rules(5), "b": rules(5, "b")})
    (tmp_path / "current").symlink_to("map")
    client = rls_client(serve_rls(tmp_path / "current"), "json")
    config_map.update({"a": rules(6), "c": rules(6, "c")}, mends_links=False)
    wait_until(lambda: limit_of(client) == 6)
    assert (limit_of(client, "b"), limit_of(client, "c")) == (None, 6)
    swap_link(tmp_path / "current", write_rules(tmp_path / "next", {"a": rules(7), "c": rules(7, "c")}))
    wait_until(lambda: limit_of(client) == 7)


def test_a_fault_keeps_the_old_rules_and_is_told_once(serve_rls, rls_client):
    server = serve_rls({"a": rules(5)})
    client = rls_client(server, "json")
    (server.rules / "a").write_text("")
    wait_until(lambda: "a:1: the file is empty" in server.log())
    shutil.rmtree(server.rules)
    wait_until(lambda: "No such file" in server.stats()["reload_error"])
    assert limit_of(client) == 5
    write_rules(server.rules, {"a": rules(5)})
    wait_until(lambda: not server.stats().get("reload_error"))
    assert server.log().count("the old configuration stays in force") == server.stats()["reload_failures"] == 2
    assert [metric(server, f"ratelimit_service_config_load_{end}") for end in ("success", "error")] == [2, 2]


def test_the_folder_and_the_toml_file_change_apart(serve_rls, rls_client):
    server = serve_rls({"a": rules(5)}, config=POLICY % 1)
    client = rls_client(server, "json")

    def admits_two():
        check = {"policy": "p", "subscription": "s", "cost": 2}
        return server.request("http", "POST", "/v1/admit", check).status == 200

    def change_folder(limit):
        write_rules(server.rules, {"a": rules(limit)})
        wait_until(lambda: limit_of(client) == limit)

    server.config.write_text("[broken")
    assert reload(server).status == 400
    change_folder(6)
    assert "sluice.toml:1" in server.stats()["reload_error"]
    server.config.write_text(POLICY % 100)
    change_folder(7)
    assert not admits_two()

    write_rules(server.rules, {"a": "domain:"})
    assert b"a:1: " in reload(server).body and not admits_two()
    write_rules(server.rules, {"a": rules(8) + "  metadata: {x: 1}\n"})
    done = run("reload", "--admin", server.address["admin"])
    assert "a:5: " in done.stderr and limit_of(client) == 8 and admits_two()
    change_folder(9)
    assert admits_two()
    server.config.write_text(POLICY % 1)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: not admits_two())
    assert limit_of(client) == 9


@pytest.mark.unsanitized
def test_thousands_of_swaps_are_read_whole_and_take_no_memory(serve_rls, rls_client, tmp_path):
    """A set that is half old and half new has a domain twice, and so would fail to load."""
    def files(number):
        return {name: rules(10**6, domain) for name, domain in zip("xy", "ab" if number % 2 else "ba")}

    config_map = ConfigMap(tmp_path / "map", files(0))
    server = serve_rls(config_map.folder, "--shards", 1, config="azure_catalogue = false")
    client = rls_client(server, "json")
    is_done = threading.Event()

    def keep_swapping():
        for number in itertools.takewhile(lambda _: not is_done.is_set(), itertools.count(1)):
            config_map.update(files(number))

    swapper = threading.Thread(target=keep_swapping)
    swapper.start()
    try:
        for count in range(1, 2001):
            # On a busy machine the writer may outrun every reading of one reload. No other fault is true.
            reply = reload(server)
            assert reply.status == 200 or b"kept changing" in reply.body, reply.body
            assert status_of(client, hits=1)["limitRemaining"] == 10**6 - count
            if count == 200:
                resident_bytes = server.stats()["resident_bytes"]
    finally:
        is_done.set()
        swapper.join()
    assert server.stats()["resident_bytes"] < resident_bytes + 1_000_000
    assert server.stats()["reload_failures"] < 20 and next(config_map.numbers) > 200
    assert all("kept changing" in line for line in server.log().splitlines() if "stays in force" in line)


def test_counters_are_saved_in_a_folder_that_was_made_without_the_rules(serve, serve_rls, rls_client, state):
    serve("--state", state).stop()
    for left in (4, 3):
        server = serve_rls({"a": rules(5)}, "--state", state)
        assert status_of(rls_client(server, "json"), hits=1)["limitRemaining"] == left
        server.kill()
