"""The emulator's scale sets and pools, through Azure's SDKs and across restarts."""

import contextlib
import re
import resource
import shutil

import pytest

from azure_pools import GROUP, POOL, POOL_PROVIDER, SET, Azure, pool_body, set_body
from emulator import AT_ONCE, WEST, run_node_sdk, run_python_sdk
from harness import ROOT, run, wait_until

INSTANCES = SET + "/virtualMachines?$expand=instanceView"


def power_of(azure):
    return [vm["properties"]["instanceView"]["statuses"][-1]["displayStatus"] for vm in azure.items(INSTANCES)]


@pytest.mark.parametrize("run_sdk, suffix", [(run_python_sdk, "py"), (run_node_sdk, "js")], ids=["py", "js"])
def test_the_life_of_scale_sets(endpoint, run_sdk, suffix):
    emulator = endpoint("emulate", "--time-scale", 20, config="[emulate]\npage_size = 2\n")
    Azure.on_emulator(emulator).make_pool(keep=2, state="Deallocated")
    said = run_sdk(emulator, f"scale_sets.{suffix}")
    assert said == {"sources": ["warm", "warm", "cold"], "error": "ResourceNotFound"}


@pytest.fixture
def start(endpoint, state):
    """Kills the emulator that it started last, and starts another on the same folder."""
    started = []

    def restart(*flags, config=AT_ONCE):
        for emulator in started:
            emulator.kill()
        started.append(endpoint("emulate", "--state", state, *flags, config=config))
        azure = Azure(started[-1].url, started[-1].call)
        azure.pid = started[-1].process.pid
        return azure

    return restart


def test_scale_sets_pools_and_scale_outs_outlast_a_kill(start, state):
    azure = start()
    azure.do("PUT", GROUP, WEST)
    azure.make_pool(properties={"virtualMachineProfile": {"osProfile": {"adminPassword": "hunter2"}}})
    azure.do("PATCH", SET, {"sku": {"capacity": 2}})
    azure.do("PUT", SET + "/virtualMachines/1/runCommands/r", {})
    azure.do("POST", SET + "/virtualMachines/2/deallocate")
    reads = [SET, INSTANCES, SET + "/virtualMachines/1/runCommands", POOL, POOL + "/standbyVirtualMachines"]
    before = [azure.get(target) for target in reads]

    azure = start(config=AT_ONCE + 'machine_time = "1h"\n')
    assert [azure.get(target) for target in reads] == before
    assert not any(b"hunter2" in file.read_bytes() for file in state.glob("emulator*"))
    link = azure.call("PATCH", SET, {"sku": {"capacity": 5}}).getheader("Azure-AsyncOperation")
    link = link.removeprefix(azure.origin)

    azure = start(config=AT_ONCE + 'machine_time = "1h"\n')
    assert azure.get(link)["status"] == "InProgress" and power_of(azure)[-1] == "VM starting"
    azure = start("--time-scale", 100_000)
    wait_until(lambda: azure.get(link)["status"] == "Succeeded")
    assert power_of(azure) == ["VM running", "VM deallocated"] + ["VM running"] * 3
    assert [vm["source"] for vm in azure.items(INSTANCES)] == ["warm"] * 4 + ["cold"]

    azure.do("DELETE", GROUP)
    azure.do("PUT", GROUP, WEST)
    azure = start()
    assert azure.refusal("GET", SET) == azure.refusal("GET", POOL) == (404, "ResourceNotFound")


def test_a_pool_recovers_when_it_is_given_its_permissions(start):
    azure = start(config=AT_ONCE + "pool_permissions = false\n")
    for change in ("PUT", GROUP, WEST), ("POST", POOL_PROVIDER + "/register"), ("PUT", SET, set_body()):
        azure.do(*change)
    azure.do("PUT", POOL, pool_body())
    assert azure.runtime_view()["status"]["code"] == "HealthState/degraded"
    azure = start("--time-scale", 1000)
    wait_until(lambda: azure.runtime_view()["ready"] == 2)
    assert azure.runtime_view()["status"]["code"] == "HealthState/healthy"


def test_a_mixed_pool_rolls_a_model_out_and_back_and_reuses_instances(start):
    azure = start()
    azure.do("PUT", GROUP, WEST)
    azure.make_pool(properties={"virtualMachineProfile": {"licenseType": "old"}})
    azure.do("PATCH", POOL, {"properties": {
        "elasticityProfile": {"maxReadyCapacity": 5, "minReadyCapacity": 0},
        "virtualMachineState": "Mix", "vmStateDistribution": {"runningPercent": "20", "deallocatedPercent": 80},
        "rolloutPolicy": {"maxUnavailable": 1}, "instanceReusePolicy": {"reuseOnScaleIn": True}}})
    assert azure.get(POOL)["properties"]["vmStateDistribution"] == {"runningPercent": 20, "deallocatedPercent": 80}
    azure.do("PATCH", SET, {"properties": {"virtualMachineProfile": {"licenseType": "new"}}})
    wait_until(lambda: azure.runtime_view()["rollout"]["state"] == "Complete")
    azure.do("POST", POOL + "/rollback")
    wait_until(lambda: azure.runtime_view()["rollout"]["state"] == "RolledBack")
    assert azure.get(SET)["properties"]["virtualMachineProfile"] == {"licenseType": "old"}
    assert azure.refusal("POST", POOL + "/rollback") == (409, "NothingToRollBack")

    def machines():
        return {one["name"]: one["state"] for one in azure.items(POOL + "/standbyVirtualMachines")}

    before = machines()
    for capacity in (2, 0):
        azure.do("PATCH", SET, {"sku": {"capacity": capacity}})
    wait_until(lambda: sorted(machines().values()) == ["Deallocated"] * 4 + ["Running"])
    assert machines().keys() == before.keys()


def test_a_kill_between_the_two_files_leaves_no_half_of_a_scale_set(start, endpoint, state, tmp_path):
    azure = start()
    azure.do("PUT", GROUP, WEST)
    azure.do("PUT", SET + "-old", set_body(1))
    torn = tmp_path / "torn"
    torn.mkdir()
    for file in state.glob("emulator.*"):
        shutil.copy(file, torn)
    azure.do("DELETE", SET + "-old")
    azure.do("PUT", SET, set_body(1))
    for file in state.glob("emulator-pools.*"):
        shutil.copy(file, torn)

    azure = Azure.on_emulator(endpoint("emulate", "--state", torn, config=AT_ONCE))
    assert azure.items(SET.removesuffix("/web")) == []
    assert azure.do("PUT", SET, WEST).json["sku"]["capacity"] == 0


def test_a_scale_set_that_could_not_be_saved_is_saved_later(start):
    azure = start()
    azure.do("PUT", GROUP, WEST)
    most = resource.prlimit(azure.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(azure.pid, resource.RLIMIT_FSIZE, (1024, most[1]))
    assert azure.refusal("PUT", SET, set_body(2)) == (503, "StateNotSaved")
    resource.prlimit(azure.pid, resource.RLIMIT_FSIZE, most)
    azure.do("PATCH", SET, {"tags": {"a": "b"}})
    assert power_of(start()) == ["VM running"] * 2


@pytest.fixture
def sample(state):
    return shutil.copytree(ROOT / "tests/emulator/samples/1-scale-sets", state)


def test_the_sample_of_version_1_is_read(start, sample):
    azure = start("--time-scale", 100_000)
    # It was saved while the third instance was being stopped, and a fourth was being made.
    wait_until(lambda: power_of(azure) == ["VM running", "VM deallocated", "VM stopped", "VM running"])
    instances = azure.items(INSTANCES)
    assert [vm["properties"]["latestModelApplied"] for vm in instances] == [True, False, False, True]
    assert instances[0]["properties"]["protectionPolicy"] == {"protectFromScaleIn": True}
    assert azure.get(SET + "/rollingUpgrades/latest")["properties"]["runningStatus"]["code"] == "Completed"
    wait_until(lambda: azure.runtime_view()["ready"] == 2)


def test_a_damaged_ledger_is_named_and_left_alone(sample):
    (sample / "emulator-pools.db").write_bytes(b"")
    before = {file.name: file.read_bytes() for file in sample.glob("emulator*")}
    done = run("emulate", "--port", 0, "--state", sample)
    assert done.returncode == 2 and "emulator-pools.db" in done.stderr
    assert {file.name: file.read_bytes() for file in sample.glob("emulator*")} == before


@pytest.mark.unsanitized
@pytest.mark.parametrize("permissions", ["true", "false"])
def test_thousands_of_scale_sets_and_pools_leave_nothing_behind(endpoint, permissions):
    emulator = endpoint("emulate", "--no-tls", "--time-scale", 10_000, config=AT_ONCE + (
        f"max_operations = 100\nmax_resources = 6\npool_permissions = {permissions}\n"))
    Azure.on_emulator(emulator).make_pool(keep=0)
    emulator.call("PUT", POOL, pool_body(keep=20))
    sizes_kb = []
    with contextlib.closing(emulator.connect()) as connection:
        for numbers in range(400), range(400, 2400):
            for number in numbers:
                name = f"{SET}{number}"
                calls = (("PUT", name, set_body(2)), ("PUT", f"{POOL}{number}", pool_body(scale_set=name)),
                         ("POST", name + "/poweroff"), ("DELETE", name))
                assert [emulator.call(*call, connection=connection).status for call in calls] == [201, 201, 202, 202]
            with open(f"/proc/{emulator.process.pid}/status") as status:
                sizes_kb.append(int(re.search(r"RssAnon:\s+(\d+)", status.read())[1]))
    assert sizes_kb[1] - sizes_kb[0] < 300


def test_a_501_points_to_headings_of_the_manual(endpoint):
    azure = Azure.on_emulator(endpoint("emulate"))
    message = azure.call("GET", GROUP + "/providers/Microsoft.Compute/disks").json["error"]["message"]
    manual = (ROOT / re.search(r"docs/\w+\.md", message)[0]).read_text()
    headings = re.findall(r'"(.+?)"', message)
    assert headings and all(f"\n## {heading}\n" in manual for heading in headings)
