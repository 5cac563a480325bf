"""Who can connect to the Unix sockets, and the manual's recipe for a proxy that runs as another user."""

import grp
import os
import re
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import harness
from harness import ROOT, refusal_to_serve, run
from proxies import Proxy
from service import unit_section, wrap_sluice
from shop import REMAINING, SHOP

ITEM = "/tenants/acme/hat"
DYNAMIC_USER = 61234  # in the range from which systemd takes them
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run programs as other users")


@pytest.fixture
def folder():
    """One that other users can enter, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def recipe(language):
    section = (ROOT / "docs/install.md").read_text().partition("### A Unix socket for a proxy")[2]
    return re.search(rf"```{language}\n(.*?)```", section, re.S)[1]


def as_user(user, group, *other_groups):
    return {"user": user, "group": group, "extra_groups": other_groups}


@pytest.fixture
def service(folder, serve, monkeypatch):
    """service(settings, drop_in) starts the server with the user, groups, umask and folder that systemd would give."""
    monkeypatch.setattr(harness, "SLUICE", shutil.copy(harness.SLUICE, folder))
    runtime = folder / "sluice.d"
    runtime.mkdir()
    runtime.chmod(int(unit_section("Service").get("RuntimeDirectoryMode", "755"), 8))
    os.chown(runtime, DYNAMIC_USER, DYNAMIC_USER)

    def start(settings, drop_in=""):
        settings = settings.replace("/run/sluice", str(runtime))
        config = folder / "sluice.toml"
        config.write_text(SHOP + settings)
        config.chmod(0o644)
        # The harness would give these two ports as flags, which beat the file.
        ports = [word for name, value in re.findall(r'(\w+)_port = "(.*)"', settings)
                 for word in (f"--{name}-port", value)]
        groups = re.findall(r"^SupplementaryGroups=(.*)", drop_in, re.M)
        return serve("--config", config, *ports, umask=int(unit_section("Service").get("UMask", "22"), 8),
                     **as_user(DYNAMIC_USER, DYNAMIC_USER, *groups))

    start.runtime = runtime
    return start


def proxy_as_www_data(program, server, folder):
    home = folder / "proxy"
    home.mkdir()
    shutil.chown(home, "www-data")
    with open(folder / "proxy.log", "w") as log:
        return Proxy(program, server, home, stderr=log, **as_user("www-data", "www-data"))


def can_connect(address, **user):
    command = ["curl", "-s", "--noproxy", "*", "--unix-socket", address.removeprefix("unix:"), "http://localhost/"]
    status = subprocess.run(command, capture_output=True, timeout=60, **user).returncode
    assert status in (0, 7)  # 7: it could not connect
    return status == 0


@needs_root
@pytest.mark.parametrize("program", ["nginx", "caddy"])
def test_the_recipe_lets_in_the_proxy_and_nobody_else(service, folder, program):
    server = service(recipe("toml"), recipe("ini"))
    with proxy_as_www_data(program, server, folder) as proxy:
        assert [proxy.request("GET", ITEM).status for _ in range(3)] == [200, 200, 429]
    assert not can_connect(server.address["http"], **as_user("nobody", "nogroup"))
    assert not can_connect(server.address["admin"], **as_user("www-data", "www-data"))
    assert run("reload", "--admin", server.address["admin"]).returncode == 0
    assert "(mode 0660, for its owner and the group www-data)" in server.banner
    assert "can connect" not in server.log()


@needs_root
@pytest.mark.parametrize("program", ["nginx", "caddy"])
def test_a_proxy_that_is_shut_out_shows_in_both_logs(service, folder, program):
    server = service('[server]\nhttp_port = "unix:/run/sluice/http"\n')
    with proxy_as_www_data(program, server, folder) as proxy:
        responses = [proxy.request("GET", ITEM) for _ in range(3)]
    assert [(response.status, response.getheader(REMAINING)) for response in responses] == [(200, None)] * 3
    assert (folder / "proxy.log").read_text().lower().count("permission denied") == 3
    assert re.search(r"warning.*only this user and root can connect to unix:.*/http.*--socket-group", server.log())


@needs_root
def test_a_group_that_the_server_is_not_in_stops_it_and_leaves_no_socket(service):
    with pytest.raises(AssertionError, match="to the group www-data.*SupplementaryGroups=www-data"):
        service(recipe("toml"))
    assert list(service.runtime.iterdir()) == []


@pytest.mark.parametrize("flags, umask, decision_mode, admin_mode", [
    ([], 0o022, 0o755, 0o755),
    ([], 0o007, 0o770, 0o770),
    (["--socket-mode", "666"], 0o077, 0o666, 0o700),
    (["--socket-mode", "0600", "--socket-group", os.getegid()], 0, 0o600, 0o777),
    (["--socket-group", os.getegid()], 0o022, 0o660, 0o755),
    (["--admin-socket-group", grp.getgrgid(os.getegid()).gr_name], 0o022, 0o755, 0o660),
    (["--admin-socket-mode", "0600"], 0o022, 0o755, 0o600),
])
def test_the_decision_sockets_and_the_admin_socket_have_their_own_modes(serve, folder, flags, umask, decision_mode,
                                                                        admin_mode):
    sockets = [word for name, flag in harness.PORT_FLAGS.items() for word in (flag, f"unix:{folder / name}")]
    server = serve(*sockets, *flags, umask=umask)
    assert [mode_of(folder / name) for name in harness.PORT_FLAGS] == [decision_mode] * 3 + [admin_mode]
    assert server.log().count("can connect") == (3 if decision_mode == 0o755 else 0)


def test_a_flag_beats_the_file_and_a_killed_servers_socket_gets_the_new_mode(serve, folder):
    config = '[server]\nsocket_mode = "0666"\nadmin_socket_mode = "0620"\n'
    sockets = ["--http-port", f"unix:{folder}/http", "--admin-port", f"unix:{folder}/admin"]
    serve(*sockets, config=config).kill()
    assert (mode_of(folder / "http"), mode_of(folder / "admin")) == (0o666, 0o620)
    serve(*sockets, "--socket-mode", "0600", config=config)
    assert mode_of(folder / "http") == 0o600


@pytest.mark.unsanitized
def test_a_socket_is_its_owners_alone_until_it_has_its_group(folder, monkeypatch):
    """The server is killed as it is about to set the group, under a umask that would leave the socket open to all."""
    calls = "?lchown,fchownat"
    wrap_sluice(monkeypatch, folder, f'exec strace -o /dev/null -e inject={calls}:signal=KILL "$SLUICE" "$@"')
    run("serve", "--http-port", f"unix:{folder}/http", "--socket-group", os.getegid(), "--port", "off",
        "--resp-port", "off", "--admin-port", "off", umask=0)
    assert mode_of(folder / "http") == 0o600


@pytest.mark.parametrize("flag, value", [
    *[("--socket-mode", mode) for mode in ("rw", "0668", "4660", "0060", "-660")],
    ("--admin-socket-mode", "1660"), ("--socket-group", "no such group"), ("--admin-socket-group", 2 ** 32 - 1),
])
def test_a_bad_mode_or_group_is_named(flag, value):
    assert re.match(rf"sluice: {flag}( must be an octal mode|: this machine has no group)",
                    refusal_to_serve(f"{flag}={value}"))


@pytest.mark.parametrize("value, cause", [("660", "must be text, in quotes"), ('"999"', "must be an octal mode")])
def test_a_bad_mode_in_the_file_is_named_by_its_line(tmp_path, value, cause):
    (tmp_path / "a.toml").write_text(f"[server]\nsocket_mode = {value}\n")
    assert f"a.toml:2: socket_mode {cause}" in run("policies", "--config", tmp_path / "a.toml").stderr


def test_a_mode_without_a_socket_is_said_to_guard_nothing(serve):
    server = serve("--socket-mode", "0600", "--admin-socket-mode", "0600")
    assert server.log().count("guard nothing") == 2
