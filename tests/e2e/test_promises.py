"""What the pages on installing, configuration, commands, replay and integrations say holds for any input."""

import itertools
import json
import os
import re
import subprocess
import time

import pytest

from harness import BUILD, ROOT, SLUICE, paused, refusal_to_serve, run, wait_until
from proxies import Proxy
from service import unshare
from shell import output_of
from shop import SHOP

ONE = "[policy.p]\nsubscription = { refill = 1, capacity = 1 }\n"


def route(path, policy="p", more=""):
    return f'[[route]]\npath = "{path}"\npolicy = "{policy}"\nsubscription = "{{t}}"\n{more}\n'


@pytest.fixture
def replay(tmp_path):
    def start(config, log, *flags):
        (tmp_path / "a.toml").write_text(config)
        return run("replay", "-", "--config", tmp_path / "a.toml", *flags, input=log).stdout

    return start


def log_of(urls):
    return "time,method,url\n" + "".join(f"0,GET,{url}\n" for url in urls)


def verdicts(decisions):
    return [row.split(",")[3] for row in decisions.splitlines()[1:]]


def test_output_that_cannot_be_written_is_an_error_of_any_command(serve):
    server = serve("--simulate-machines")
    native, admin = ("--server", server.address["native"]), ("--admin", server.address["admin"])
    for command in [["--help"], ["--version"], ["policies"], ["check", "UpdateVM", "s", *native],
                    ["refund", "UpdateVM", "s", *native], ["load", "--decisions", "10", *native], ["stats", *admin],
                    ["reload", *admin], ["pool", "list", "--json", *admin]]:
        with open("/dev/full", "w") as full:
            done = subprocess.run([SLUICE, *command], stdout=full, stderr=subprocess.PIPE, text=True, timeout=60)
        assert done.returncode == 2 and "cannot write" in done.stderr, command
    assert run("check", "UpdateVM", "s", *native, preexec_fn=lambda: os.close(1)).returncode == 0


def test_a_server_whose_banner_is_lost_still_serves_and_stops_cleanly(tmp_path_factory):
    address = f"unix:{tmp_path_factory.mktemp('s')}/admin"
    command = [SLUICE, "serve", "--port", "off", "--http-port", "0", "--resp-port", "off", "--admin-port", address,
               "--buckets", "1000"]
    with open("/dev/full", "w") as full, subprocess.Popen(command, stdout=full) as server:
        try:
            wait_until(lambda: run("stats", "--admin", address).returncode == 0)
        finally:
            server.terminate()
    assert server.returncode == 0


def test_every_key_of_the_server_table_is_a_flag(tmp_path):
    (tmp_path / "a.toml").write_text("[server]\nunknown = 1\n")
    keys = run("policies", "--config", tmp_path / "a.toml").stderr.split(" takes ")[1].strip().split(", ")
    flags = set(re.findall(r"^  --([a-z-]+)", run("serve", "--help").stdout, re.M)) - {"config"}
    assert flags == {key.replace("allowed_hosts", "allowed_host").replace("_", "-") for key in keys}


@pytest.mark.parametrize("key, good, bad", [
    ("shards", 64, 65), ("max_connections", 1_000_000, 1_000_001), ("time_scale", 100_000, 100_001),
    ("allow", "10.0.0.0/32", "10.0.0.0/33"),
])
def test_a_setting_that_stops_the_server_is_named_by_its_line(tmp_path, key, good, bad):
    path = tmp_path / "a.toml"
    path.write_text(f"[server]\n{key} = {good!r}\n")
    assert run("policies", "--config", path).stderr == ""
    path.write_text(f"[server]\n{key} = {bad!r}\n")
    done = run("policies", "--config", path)
    assert done.returncode == 0 and re.search(f"a.toml:2: .*{key}.*serve will not start", done.stderr)
    assert "--" + key.replace("_", "-") in refusal_to_serve("--config", path)


def test_a_reload_applies_shadow_and_no_other_setting(serve):
    server = serve(config=ONE)

    def reload_and_ask(settings):
        server.config.write_text(f"{ONE}[server]\n{settings}\n")
        warned = "takes a restart" in run("reload", "--admin", server.address["admin"]).stderr
        return warned, [run("check", "p", "s", "--cost", cost, "--server", server.address["native"]).returncode
                        for cost in (1, 1, 2)]

    assert reload_and_ask("shadow = true") == (False, [0, 0, 0])
    assert reload_and_ask("time_scale = 100_000") == (True, [1, 1, 1])


@pytest.mark.parametrize("path, url", [("/**/x/{t}", "{}/x/a"), ("/x/**/{t}", "/x{}/a"), ("/x/{t}/**", "/x/a{}")])
def test_two_stars_fit_any_number_of_segments_in_any_place(replay, path, url):
    log = log_of(url.format("/y" * count) for count in (0, 1, 2, 65, 4000))
    assert verdicts(replay(ONE + route(path), log, "--decisions", "-")) == ["admitted"] + ["throttled"] * 4


def test_a_capture_fits_any_one_segment_and_text_ignores_ascii_case(replay):
    names = [f"n%{byte:02X}" for byte in range(256)]
    log = log_of([*(f"/caf%C3%A9/{name}" for name in names), "/CAFé/n%00", "/CAFÉ/a", "/café/a/b"])
    decided = verdicts(replay(ONE + route("/café/{t}"), log, "--decisions", "-"))
    assert decided == ["admitted"] * 256 + ["throttled", "unmatched", "unmatched"]


def test_a_logs_columns_may_have_any_order_and_case(replay):
    config = ONE + route("/{t}").replace('"{t}"', '"{header:X-Tenant}"')
    for columns in itertools.permutations([("TIME", "0"), ("Method", "GET"), ("uRL", "/a"), ("x-tenant", "t")]):
        head, row = (",".join(cells) + "\n" for cells in zip(*columns))
        assert "1 admitted, 1 throttled" in replay(config, head + row * 2), head


def test_least_left_is_that_of_the_emptiest_bucket(replay):
    config = ONE.replace("capacity = 1", "capacity = 9") + route("/{t}")
    summary = replay(config, log_of(["/a"] + ["/b"] * 4 + ["/c"] * 2) + "600,GET,/b\n")
    assert re.search(r"subscription +1/1m +9 +5 +4$", summary, re.M)


def test_a_replay_overloads_nothing_even_if_one_policy_has_all_the_names(replay):
    config = ONE + ONE.replace("policy.p", "policy.q").replace("subscription", "resource")
    config += route("/p/{t}") + route("/q/{t}", "q", 'resource = "r"')
    log = log_of([*(f"/q/{number}" for number in range(100_000)), *(f"/p/{number}" for number in range(2000))])
    assert ": 102,000 admitted, 0 throttled, 0 unmatched." in replay(config, log)


@pytest.mark.parametrize("io", ["epoll"])
def test_a_stall_shows_in_every_request_that_it_delayed(serve):
    """Were latency counted from the sending, only the few requests in flight would show the stall."""
    server = serve()
    command = [SLUICE, "load", "--server", server.address["native"], "--transport", "tcp", "--batch", "1",
               "--rate", "1000", "--decisions", "2000", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
        wait_until(lambda: server.stats()["admitted"] > 0)
        # The generator itself is stopped, so it cannot have sent the requests when they were due.
        with paused(load):
            time.sleep(0.6)
        report = json.load(load.stdout)
    assert report["p90_us"] > 200_000


def test_satisfy_any_lets_a_request_past_a_refusal(serve, tmp_path):
    edits = [("location / {", "location / { satisfy any; allow all;")]
    with Proxy("nginx", serve(config=SHOP), tmp_path, edits) as nginx:
        assert [nginx.request("GET", "/tenants/acme/hat").status for _ in range(3)] == [200] * 3


@pytest.mark.unsanitized
def test_any_prefix_may_hold_spaces(tmp_path):
    prefix = tmp_path / "my tools é"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    assert output_of(prefix / "bin/sluice", "--version").startswith("sluice ")
    assert all((prefix / name).exists() for name in ("share/man/man1/sluice.1.gz", "include/sluice/limiter.h"))


def calls_to(programs, folder, script):
    """Runs a script in a private mount namespace. Each of `programs` only notes its call. Returns calls and stderr."""
    for name in programs:
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (folder / name).chmod(0o755)
    done = subprocess.run([*unshare("--mount").split(), "sh", "-ec", script], cwd=folder, text=True, check=True,
                          capture_output=True, env={**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"})
    return done.stdout.splitlines(), done.stderr


def test_installing_the_package_starts_nothing(tmp_path):
    calls, _ = calls_to(["systemctl", "deb-systemd-invoke", "deb-systemd-helper"], tmp_path, f"""
        mount -n -t tmpfs none /run
        mkdir -p /run/systemd/system
        sh {ROOT}/packaging/deb/postinst configure""")
    assert calls == ["systemctl daemon-reload", "deb-systemd-invoke try-restart sluice.service"]


def test_on_any_other_system_dev_lists_the_packages_and_goes_on_to_build(tmp_path):
    (tmp_path / "os-release").write_text("ID=other\n")
    _, said = calls_to(["apt-get", "sudo", "dpkg-query", "cmake"], tmp_path, f"""
        mount -n --bind os-release /etc/os-release
        {ROOT}/tools/dev build""")
    assert "nothing is installed" in said and "libxxhash-dev" in said and "cmake --build" in said
    assert "apt-get" not in said


def test_no_error_blames_a_full_queue(serve):
    """A shard's queue cannot overflow, so `overloaded` only ever means that the table has no room."""
    server = serve("--buckets", 1024, "--shards", 1, config=SHOP)
    for start in range(0, 4000, 1000):
        server.request("http", "POST", "/v1/admit",
                       [{"policy": "shop", "subscription": str(start + number)} for number in range(1000)])
    refusal = server.request("http", "GET", "/v1/gate/tenants/acme/hat").body.decode()
    replies = output_of("redis-cli", "-p", str(server.port["redis"]),
                        input="".join(f"CL.THROTTLE key-{number} 0 1 3600\n" for number in range(2000)))
    assert all("no room" in text and "queue" not in text for text in (refusal, replies))
