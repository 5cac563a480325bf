"""`sluice emulate` as a command: its port, its throttling and its saved state."""

import collections
import contextlib
import csv
import re
import resource
import shutil
import sqlite3
import time

import pytest

from emulator import AT_ONCE, GROUP, VMS, WEST, finished, remaining, with_group
from harness import ROOT, run, shared_file, wait_until
from shell import output_of

VM = f"{VMS}/vm"


def refusal_to_emulate(*flags):
    done = run("emulate", "--port", 0, *flags)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("flags", [[], ["--no-tls"]])
def test_the_banners_hint_makes_a_group(endpoint, flags):
    azure = endpoint("emulate", *flags)
    output_of("sh", "-c", azure.banner.split("Try: ")[1].replace("curl", "curl --noproxy '*'"))
    # The SDKs send no token over plain HTTP.
    answer = azure.call("GET", "/subscriptions/demo/resourceGroups/demo", headers={"Authorization": None})
    assert answer.status == (200 if flags else 401)
    assert azure.call("GET", "/subscriptions/demo/resourceGroups/demo").json["location"] == "westus"


def test_help_says_what_is_not_modelled():
    assert "Not modelled:" in run("emulate", "--help").stdout
    assert "emulate" in run("--help").stdout and "Not modelled:" not in run("--help").stdout


@pytest.mark.parametrize("line, cause", [
    ("operation_time = 3", "needs quotes and a unit"), ('operation_time = "2d"', "from 0s to 24h"),
    ("page_size = 0", "page_size"), ("pagesize = 1", "pagesize")])
def test_a_bad_setting_is_named(tmp_path, line, cause):
    (tmp_path / "bad.toml").write_text(f"[emulate]\n{line}\n")
    said = refusal_to_emulate("--config", tmp_path / "bad.toml")
    assert "bad.toml:2" in said and cause in said


def test_every_vm_operation_of_the_catalogue(endpoint):
    with open(shared_file("azure/operations.csv")) as file:
        rows = [row for row in csv.DictReader(file) if "ScaleSet" not in row["operation"]]
    assert len(rows) == 35
    statuses = {"Generalize": 200, "SimulateEviction": 204, "RetrieveBootDiagnosticsData": 200}
    body = {**WEST, "commandId": "RunShellScript", "rebootSetting": "Never", "vhdPrefix": "p",
            "destinationContainerName": "c"}
    azure = with_group(endpoint("emulate", config=AT_ONCE))
    for number, row in enumerate(rows):
        operation = finished(azure, azure.call("PUT", f"{VMS}/vm{number}", WEST))["name"]
        for child in "extensions", "runCommands":
            azure.call("PUT", f"{VMS}/vm{number}/{child}/child", WEST)
        path = row["path"].format(
            subscriptionId="sub", resourceGroupName="group", vmName=f"vm{number}", vmExtensionName="child",
            runCommandName="child", location="westus", operationId=operation)
        answer = azure.call(row["method"], path, None if row["method"] in ("GET", "DELETE") else body)
        expected = statuses.get(row["operation"].split("_")[1], 202 if row["method"] in ("POST", "DELETE") else 200)
        assert answer.status == expected, row["operation"]
        levels = ["SubscriptionMaximum", *["Resource"] * (row["levels"] == "both")]
        assert set(remaining(answer)) == {row["policy"] + level for level in levels}
        if answer.status == 202 or row["method"] in ("PUT", "PATCH"):
            assert finished(azure, answer)["status"] == "Succeeded"
        if row["method"] in ("GET", "PUT", "PATCH"):
            assert answer.json and answer.json.get("value") != [], row["operation"]


def test_the_six_minute_table(endpoint):
    minute_s = 3
    azure = with_group(endpoint("emulate", "--time-scale", 60 // minute_s))
    azure.call("PUT", VM, WEST)
    with contextlib.closing(azure.connect()) as connection:
        def update(count):
            answers = [azure.call("PATCH", VM, {}, connection=connection) for _ in range(count)]
            return [answer.status for answer in answers].count(429), remaining(answers[-1])["UpdateVMResource"]

        # The bucket's minutes count from its first charge, which is in the table's second minute.
        assert update(1) == (0, 11)
        started = time.monotonic()
        assert update(7) == (0, 4)
        for minute, requests in (4, 13), (5, 5):
            time.sleep(max(0, started + (minute - 2) * minute_s + 0.05 - time.monotonic()))
            assert update(requests) == (1, 0)


def test_200_vms_with_12_updates_each(endpoint):
    # A day for a minute, so that a slow machine sees no refill.
    azure = with_group(endpoint("emulate", config='[policy.UpdateVM]\nperiod = "24h"\n'))
    with contextlib.closing(azure.connect()) as connection:
        for number in range(200):
            assert azure.call("PUT", f"{VM}{number}", WEST, connection=connection).status == 201
        answers = [azure.call("PATCH", f"{VM}{number}", {}, connection=connection)
                   for _ in range(12) for number in range(200)]
    assert collections.Counter(answer.status for answer in answers) == {200: 1500, 429: 900}
    assert answers[-1].json["error"]["details"][0]["target"] == "UpdateVMSubscriptionMaximum"


def test_arm_limits_charge_every_provider(endpoint):
    azure = endpoint("emulate", "--arm-limits")
    answer = azure.call("PUT", f"{GROUP}/providers/Microsoft.Network/virtualNetworks/net", WEST)
    assert (answer.status, answer.getheader("x-ms-ratelimit-remaining-subscription-writes")) == (501, "199")


@pytest.mark.unsanitized
def test_thousands_of_cycles_leave_nothing_behind(endpoint):
    azure = with_group(endpoint("emulate", "--no-tls", "--time-scale", 10_000,
                                config=AT_ONCE + "max_operations = 100\nmax_resources = 3\n"))
    body = {**WEST, "properties": {"padding": "x" * 1000}}
    sizes_kb = []
    with contextlib.closing(azure.connect()) as connection:
        for numbers in range(500), range(500, 4000):
            for number in numbers:
                calls = ("PUT", "", body), ("PUT", "/extensions/x", body), ("DELETE", "", None)
                assert [azure.call(method, f"{VM}{number}{child}", sent, connection=connection).status
                        for method, child, sent in calls] == [201, 201, 202]
            with open(f"/proc/{azure.process.pid}/status") as status:
                sizes_kb.append(int(re.search(r"RssAnon:\s+(\d+)", status.read())[1]))
    assert sizes_kb[1] - sizes_kb[0] < 300


def test_state_outlasts_a_kill(endpoint, tmp_path):
    state = tmp_path / "new" / "state"
    azure = with_group(endpoint("emulate", "--state", state, config=AT_ONCE))
    secret = {"osProfile": {"adminPassword": "hunter2", "customData": "hunter2", "windowsConfiguration": {
        "additionalUnattendContent": [{"content": "hunter2"}]}}}
    for path, properties in (("", secret), ("2", {}), ("/extensions/x", {"protectedSettings": {"key": "hunter2"}}),
                             ("/runCommands/r", {"runAsPassword": "hunter2", "protectedParameters": ["hunter2"]})):
        assert azure.call("PUT", VM + path, {**WEST, "properties": properties}).status == 201
    azure.call("DELETE", f"{VMS}/VM2")
    stopped = azure.call("POST", f"{VM}/powerOff").getheader("Azure-AsyncOperation").removeprefix(azure.url)
    reads = [f"{VMS}?statusOnly=true", f"{VM}/runCommands", GROUP, stopped]
    before = [azure.call("GET", target).json for target in reads]
    assert "another server is using the state folder" in refusal_to_emulate("--state", state)
    azure.kill()
    assert not any(b"hunter2" in file.read_bytes() for file in state.glob("emulator.*"))

    azure = endpoint("emulate", "--state", state, config='[emulate]\noperation_time = "1h"\n')
    assert [azure.call("GET", target).json for target in reads] == before
    starting = azure.call("POST", f"{VM}/start").getheader("Azure-AsyncOperation").removeprefix(azure.url)
    azure.kill()

    azure = endpoint("emulate", "--state", state, "--time-scale", 100_000)
    wait_until(lambda: azure.call("GET", starting).json["status"] == "Succeeded")
    assert azure.call("GET", f"{VM}/instanceView").json["statuses"][-1]["code"] == "PowerState/running"


def test_spent_tokens_outlast_a_kill_but_not_their_vm(endpoint, tmp_path):
    def start():
        return endpoint("emulate", "--state", tmp_path / "state", config=AT_ONCE + '[policy.UpdateVM]\nperiod = "24h"')

    azure = with_group(start())
    azure.call("PUT", VM, WEST)
    for left in 11, 10, 9:
        assert remaining(azure.call("PATCH", VM, {}))["UpdateVMResource"] == left
        azure.kill() if left == 11 else azure.stop()
        azure = start()
    assert [azure.call("DELETE", VM).status, azure.call("PUT", VM, WEST).status] == [202, 201]
    assert remaining(azure.call("PATCH", VM, {})) == {"UpdateVMSubscriptionMaximum": 1496, "UpdateVMResource": 11}


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(ROOT / "tests/emulator/samples/1", tmp_path / "state")


def test_the_sample_of_version_1_is_read(endpoint, sample):
    azure = endpoint("emulate", "--state", sample, "--time-scale", 100_000)
    # It was saved while the VM `going` was being deleted.
    wait_until(lambda: azure.call("GET", f"{VMS}/going").status == 404)
    vm, = azure.call("GET", f"{VMS}?statusOnly=true").json["value"]
    assert (vm["name"], vm["location"], vm["tags"], vm["resources"][0]["name"]) == ("Kept", "eastus", {"a": "é"}, "x")
    assert [status["code"] for status in vm["properties"]["instanceView"]["statuses"]] == [
        "ProvisioningState/succeeded", "OSState/generalized", "PowerState/deallocated"]
    assert azure.call("GET", "/subscriptions/other/providers/Microsoft.Compute").json[
        "registrationState"] == "Unregistered"


@pytest.mark.parametrize("damage, cause", [
    ("PRAGMA user_version = 2", "run a newer Sluice"), ("UPDATE resources SET power = 99", "emulator.db"),
    ("UPDATE counters SET commit_count = 1", "commits that were made"), (None, "missing or empty")])
def test_a_file_that_cannot_be_trusted_is_left_alone(sample, damage, cause):
    if damage:
        with contextlib.closing(sqlite3.connect(sample / "emulator.db", isolation_level=None)) as database:
            database.execute(damage)
    else:
        (sample / "emulator.db").unlink()
    before = {file.name: file.read_bytes() for file in sample.glob("emulator.*")}
    assert cause in refusal_to_emulate("--state", sample)
    assert {file.name: file.read_bytes() for file in sample.glob("emulator.*")} == before


def test_a_full_disk_refuses_changes_until_there_is_room(endpoint, tmp_path):
    azure = with_group(endpoint("emulate", "--state", tmp_path / "state"))
    most = resource.prlimit(azure.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(azure.process.pid, resource.RLIMIT_FSIZE, (4096, most[1]))
    errors = [azure.call("PUT", f"{VMS}/{name}", WEST).json["error"] for name in ("first", "second")]
    assert [error["code"] for error in errors] == ["StateNotSaved"] * 2
    assert "a restart would lose it" in errors[0]["message"] and "Nothing was changed" in errors[1]["message"]
    assert azure.call("GET", GROUP).status == 200
    resource.prlimit(azure.process.pid, resource.RLIMIT_FSIZE, most)
    assert azure.call("PUT", f"{VMS}/third", WEST).status == 201
    azure.kill()
    listed = endpoint("emulate", "--state", tmp_path / "state").call("GET", VMS).json["value"]
    assert [vm["name"] for vm in listed] == ["first", "third"]
