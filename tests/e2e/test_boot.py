"""The systemd unit on a machine whose network comes late."""

import shutil
import subprocess

from harness import Server, run
from service import unit_section, unshare, wrap_sluice

IP = shutil.which("ip") or "/usr/sbin/ip"
LAN = ["--bind", "192.0.2.1", "--allow", "192.0.2.0/24"]


def test_the_unit_waits_for_the_network_and_restarts_without_end():
    unit, service = unit_section("Unit"), unit_section("Service")
    assert "network-online.target" in unit["Wants"].split() and "network-online.target" in unit["After"].split()
    assert unit["StartLimitIntervalSec"] == "0"
    assert service["Restart"] == "on-failure" and float(service["RestartSec"]) >= 1
    assert "RestartPreventExitStatus" not in service and "SuccessExitStatus" not in service


def test_a_start_fails_until_the_address_exists(monkeypatch, tmp_path):
    """Both starts are in one private network, which gains the address between them."""
    command = [*unshare("--net").split(), "sh", "-c", f"{IP} link set lo up && echo ready && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as network:
        assert network.stdout.readline() == "ready\n"
        inside = f"nsenter --target {network.pid} --user --net --preserve-credentials"
        wrap_sluice(monkeypatch, tmp_path, f'exec {inside} "$SLUICE" "$@"')
        early = run("serve", *LAN, "--state", tmp_path / "state")
        assert early.returncode == 2 and "no network interface has that address" in early.stderr

        subprocess.run([*inside.split(), IP, "address", "add", "192.0.2.1/24", "dev", "lo"], check=True)
        server = Server(*LAN, "--state", tmp_path / "state", io="epoll")
        try:
            assert run("check", "UpdateVM", "s", "--server", server.address["native"]).returncode == 0
        finally:
            server.stop()
