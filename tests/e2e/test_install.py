"""Sluice as a stranger gets it: from the Debian packages, and from a clone."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

import harness
from etcd_cluster import EtcdCluster
from harness import BUILD, ROOT, Server, run, shared_file, wait_until
from shell import libraries_needed_by, output_of, packages_owning

pytestmark = pytest.mark.unsanitized

VM = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/vm"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    output_of("cpack", "-B", folder, cwd=BUILD)
    return {path.name.split("_")[0]: path for path in folder.glob("*.deb")}


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    output_of("dpkg-deb", "--extract", packages["sluice"], root)
    return root


@pytest.fixture(scope="module")
def checkout():
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return ROOT


@pytest.fixture(scope="module")
def cloned(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    output_of("git", "clone", "--depth", "1", checkout.as_uri(), folder / "sluice")
    environment = {**os.environ, "SLUICE_BUILD": "", "CMAKE_CXX_COMPILER_LAUNCHER": "ccache"}
    output_of("tools/dev", "build", cwd=folder / "sluice", env=environment)
    output_of("cmake", "--install", "build", "--prefix", folder / "usr", cwd=folder / "sluice")
    (folder / "sluice").rename(folder / "gone")
    return folder


@pytest.fixture
def use(monkeypatch, tmp_path):
    """use(root) makes the harness and PATH find the program installed there, far from the checkout."""
    def switch(root):
        monkeypatch.setattr(harness, "SLUICE", root / "usr/bin/sluice")
        monkeypatch.setenv("PATH", str(root / "usr/bin"), prepend=":")
        monkeypatch.chdir(tmp_path)

    return switch


def within(root, text):
    return re.sub("(?=/etc/sluice|/var/lib/sluice)", str(root), text)


@pytest.mark.parametrize("source", ["unpacked", "cloned"])
@pytest.mark.parametrize("log", ["recorded", "own"])
def test_an_installed_copy_answers_a_request_log(source, log, request, use, serve, tmp_path):
    if log == "recorded":
        trace = shared_file("azure/recorded.csv")
    else:
        trace = tmp_path / "log.csv"
        trace.write_text("time,method,url\n" + f"2024-01-01T00:00:00Z,PATCH,{VM}\n" * 15)
    use(request.getfixturevalue(source))
    server = serve()
    done = run("load", "--trace", trace, "--server", server.address["native"], "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["lost"] == 0
    if log == "recorded":
        assert report["admitted"] + report["throttled"] == 7151
    else:
        assert (report["admitted"], report["throttled"]) == (12, 3)


def test_the_package_depends_on_just_what_the_program_links_and_reads(packages, unpacked):
    depends = output_of("dpkg-deb", "--field", packages["sluice"], "Depends")
    linked = packages_owning(f"*-linux-gnu/{name}" for name in libraries_needed_by(unpacked / "usr/bin/sluice"))
    # A library that is reached through a virtual package is named by what its package provides.
    providers = {name: {name, *output_of("dpkg-query", "-Wf", "${Provides}", name).replace(",", " ").split()}
                 for name in linked}
    named = {entry.split()[0] for entry in depends.split(",")}
    read = packages_owning(["/usr/share/zoneinfo/Europe/Berlin", "/usr/sbin/update-ca-certificates"])
    assert read <= named
    named -= read
    assert all(names & named for names in providers.values()) and named <= set().union(*providers.values())
    assert "etcd-server" in output_of("dpkg-deb", "--field", packages["sluice"], "Suggests")
    version = output_of("dpkg-deb", "--field", packages["sluice"], "Version")
    assert output_of(unpacked / "usr/bin/sluice", "--version") == f"sluice {version}"


def test_the_packages_hold_their_parts(packages, unpacked):
    assert output_of("dpkg-deb", "--info", packages["sluice"], "conffiles") == "/etc/sluice/sluice.toml\n"
    assert (unpacked / "etc/sluice/sluice.toml").read_text() == (ROOT / "examples/sluice.toml").read_text()
    library = output_of("dpkg-deb", "--contents", packages["libsluice-dev"])
    headers = [f"./usr/include/sluice/{path.name}" for path in ROOT.glob("include/sluice/*")]
    for name in (*headers, "/libsluice_engine.a", "/libsluice_client.a", "/cmake/sluice/sluiceConfig.cmake"):
        assert name in library
    units = {path.name for pattern in ("*.service", "*.socket") for path in ROOT.glob(f"packaging/{pattern}")}
    assert {path.name for path in unpacked.glob("usr/lib/systemd/system/*")} == units


def test_the_package_holds_every_page_and_example(checkout, unpacked):
    shipped = unpacked / "usr/share/doc/sluice"
    names = output_of("git", "ls-files", "README.md", "docs", "examples", cwd=checkout).splitlines()
    assert [name for name in names if not (shipped / name).is_file()] == []
    assert os.access(shipped / "examples/process_provisioner.py", os.X_OK)


def help_pages(*command):
    text = run(*command, "--help").stdout
    subcommands = re.findall(r"^  ([a-z-]+)", text.partition("Subcommands:")[2], re.M)
    return [page for name in subcommands for page in help_pages(*command, name)] or [text]


def test_the_man_page_says_all_that_help_says(unpacked):
    shown = subprocess.run(["man", "--warnings", "-l", unpacked / "usr/share/man/man1/sluice.1.gz"],
                           capture_output=True, text=True, env={**os.environ, "MANWIDTH": "1000", "LC_ALL": "C.UTF-8"})
    assert (shown.returncode, shown.stderr) == (0, "")
    page = " ".join(shown.stdout.split())
    pages = help_pages()
    assert len(pages) >= 37
    for line in "".join(pages).splitlines():
        if not re.match("Options:|Positionals:|  -h,--help", line):
            assert " ".join(re.sub(r"^Usage: \S*sluice", "sluice", line).split()) in page


def unit_settings(root):
    return dict(re.findall(r"^(\w+)=(.*)", (root / "usr/lib/systemd/system/sluice.service").read_text(), re.M))


def test_systemd_accepts_the_unit_and_finds_it_confined(unpacked, tmp_path):
    unit = tmp_path / "sluice.service"
    unit.write_text((unpacked / "usr/lib/systemd/system/sluice.service").read_text()
                    .replace("ExecStart=", f"ExecStart={unpacked}/usr/bin/"))
    assert output_of("sh", "-c", 'systemd-analyze verify --man=no "$0" 2>&1', unit) == ""
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def system_calls_in(group):
    names = output_of("systemd-analyze", "syscall-filter", group).splitlines()[1:]
    names = [name.strip() for name in names if name.strip() and "#" not in name]
    return {call for name in names for call in (system_calls_in(name) if name[0] == "@" else [name])}


def trace_system_calls(folder):
    """Makes the harness start the program under strace. With -D it keeps the process id that the harness knows."""
    harness.SLUICE = folder / "traced"
    harness.SLUICE.write_text('#!/bin/sh\nexec strace -D -f -o calls sluice "$@"\n')
    harness.SLUICE.chmod(0o755)


def stop_and_list_system_calls(server):
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: re.search(rf"^{server.process.pid} +\+\+\+ exited", Path("calls").read_text(), re.M))
    made = set(re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.M))
    assert made & {"io_uring_enter", "epoll_ctl"}
    return made


def test_the_units_commands_start_reload_and_keep_within_its_filter(unpacked, use, serve, tmp_path):
    use(unpacked)
    unit = unit_settings(unpacked)
    config = tmp_path / "etc/sluice/sluice.toml"
    config.parent.mkdir(parents=True)
    config.write_text((unpacked / "etc/sluice/sluice.toml").read_text())
    start = within(tmp_path, unit["ExecStart"]).replace("${STATE_DIRECTORY}", "state").replace("$SLUICE_FLAGS", "")
    (tmp_path / "state").mkdir(int(unit["StateDirectoryMode"], 8))
    trace_system_calls(tmp_path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        systemd.settimeout(30)
        sockets = ["--resp-port", "unix:redis", "--socket-group", os.getegid()]
        server = serve(*shlex.split(start)[2:], *sockets,
                       env={**os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify")})
        assert b"READY=1" in systemd.recv(4096)

    reload = shlex.split(within(tmp_path, unit["ExecReload"]).replace("${MAINPID}", str(server.process.pid)))
    config.write_text("nonsense = 1\n")
    assert subprocess.run(reload, capture_output=True).returncode != 0
    config.write_text("[policy.added]\nsubscription = { refill = 1, capacity = 1 }\n")
    output_of(*reload)
    check = {"policy": "added", "subscription": "s"}
    wait_until(lambda: server.request("http", "POST", "/v1/admit", check).status == 200)
    assert server.stats()["admitted"] == 1
    assert stop_and_list_system_calls(server) <= system_calls_in(unit["SystemCallFilter"])


def test_a_node_with_envoys_rules_and_a_schedule_keeps_within_the_units_filter(unpacked, use, serve, tmp_path):
    use(unpacked)
    trace_system_calls(tmp_path)
    with EtcdCluster(tmp_path, tls=True) as etcd:
        server = serve(*etcd.flags, "--peer-port", 0, "--rls-config", unpacked / "usr/share/doc/sluice/examples/rls")
        wait_until(lambda: server.request("admin", "GET", "/readyz").status == 200)
        create = ["sluice", "pool", "create", "web", "--keep", "1", "--admin", server.address["admin"],
                  "--schedule", "Mon-Fri 08:00-18:00 Europe/Berlin keep=2"]
        wait_until(lambda: subprocess.run(create).returncode == 0)  # once the node has the lease
        assert stop_and_list_system_calls(server) <= system_calls_in(unit_settings(unpacked)["SystemCallFilter"])


def test_the_containerfiles_commands_work(unpacked, use, serve, tmp_path):
    steps = dict(re.findall(r"^(ENTRYPOINT|CMD) (.*)", (ROOT / "examples/Containerfile").read_text(), re.M))
    program, command, *flags = json.loads(steps["ENTRYPOINT"]) + json.loads(within(unpacked, steps["CMD"]))
    assert (program, command) == ("sluice", "serve")
    use(unpacked)
    (unpacked / "var/lib/sluice").mkdir(0o700, parents=True, exist_ok=True)
    assert serve(*flags).request("http", "PATCH", "/v1/gate" + VM).status == 200


def test_the_containerfile_and_the_manual_name_every_port_of_the_server():
    ports = set(re.findall(r"port PORT .*\(default (\d+)\)", run("serve", "--help").stdout))
    exposed = re.search(r"^EXPOSE (.*)", (ROOT / "examples/Containerfile").read_text(), re.M)[1]
    assert set(re.findall(r"\d+", exposed)) == ports
    assert set(re.findall(r"^\| (\d{4})\b", (ROOT / "docs/install.md").read_text(), re.M)) == ports


def test_the_containerfiles_build_step_makes_the_package_that_it_copies(cloned):
    text = (ROOT / "examples/Containerfile").read_text()
    source = (cloned / "gone").rename(cloned / "sluice")
    output_of("sh", "-c", re.search(r"^RUN (.*)", text, re.M)[1], cwd=source,
              env={**os.environ, "CMAKE_CXX_COMPILER_LAUNCHER": "ccache"})
    assert len(list(source.glob(re.search(r"--from=build /src/(\S+)", text)[1]))) == 1


def test_the_kubernetes_sidecars_flags_and_probes_work(unpacked, use, tmp_path):
    use(unpacked)
    files, deployment = yaml.safe_load_all(within(tmp_path, (ROOT / "examples/kubernetes-sidecar.yaml").read_text()))
    sidecar, = deployment["spec"]["template"]["spec"]["initContainers"]
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in sidecar["volumeMounts"]}
    for path in mounts.values():
        path.mkdir(parents=True)
    for name, text in files["data"].items():
        (mounts["sluice-config"] / name).write_text(text)
    assert sidecar["args"][0] == "serve"
    server = Server(*sidecar["args"][1:], io="epoll")
    probes = [[*sidecar[name]["exec"]["command"], "--admin", server.address["admin"]]
              for name in ("startupProbe", "livenessProbe")]
    try:
        for probe in probes:
            output_of(*probe)
        assert server.request("http", "GET", "/v1/gate/tenants/acme/orders").status == 200
        assert server.stats()["buckets_live"] == 1
    finally:
        server.stop()
    assert all(subprocess.run(probe, capture_output=True).returncode != 0 for probe in probes)
