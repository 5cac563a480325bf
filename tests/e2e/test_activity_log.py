"""Azure's Activity Log, in which one call is several events."""

import csv
import io
import json
import random

import pytest

from harness import run, shared_file
from replays import decisions, summary

GROUP = "/subscriptions/s/resourceGroups/g/providers/"
VM = GROUP + "Microsoft.Compute/virtualMachines/vm"
SET = GROUP + "Microsoft.Compute/virtualMachineScaleSets/set"
OBJECT_ID = "http://schemas.microsoft.com/identity/claims/objectidentifier"
# The operation's name after Microsoft.Compute/, what the portal shows, the resource, and the policy that it pays.
OPERATIONS = [
    ("virtualMachines/write", "Create or Update Virtual Machine", VM, "PutVM"),
    ("virtualMachines/delete", "Delete Virtual Machine", VM, "DeleteVM"),
    ("virtualMachines/start/action", "Start Virtual Machine", VM, "UpdateVM"),
    ("virtualMachines/powerOff/action", "Power Off Virtual Machine", VM, "UpdateVM"),
    ("virtualMachines/deallocate/action", "Deallocate Virtual Machine", VM, "DeleteVM"),
    ("virtualMachines/runCommand/action", "Run Command on Virtual Machine", VM, "UpdateVM"),
    ("virtualMachines/extensions/write", "Create or Update Virtual Machine Extension", VM + "/extensions/e",
     "UpdateVM"),
    ("virtualMachineScaleSets/delete", "Delete Virtual Machine Scale Set", SET, "DeleteVMScaleSet"),
    ("virtualMachineScaleSets/delete/action", "Delete Virtual Machines in a Virtual Machine Scale Set", SET,
     "VMScaleSetActions"),
    ("virtualMachineScaleSets/manualUpgrade/action", "Manual Upgrade Virtual Machine Scale Set", SET,
     "VMScaleSetActions"),
    ("virtualMachineScaleSets/virtualMachines/delete", "Delete Virtual Machine in a Virtual Machine Scale Set",
     SET + "/virtualMachines/3", "DeleteVMScaleSetVM"),
]


def event(second, status, operation=OPERATIONS[2], correlation="c", category="Administrative", **more):
    name, shown, resource, _ = operation
    return dict(time=f"2025-01-01T12:{second // 60:02}:{second % 60:02}Z", status=status, shown=shown,
                resource=resource, name="Microsoft.Compute/" + name, correlation=correlation, category=category, **more)


def call(second, *arguments, **more):
    return [event(second + later, status, *arguments, **more)
            for later, status in [(40, "Succeeded"), (0, "Started"), (1, "Accepted")]]


def portal(events):
    text = io.StringIO()
    csv.writer(text).writerows([
        ["Correlation id", "Operation name", "Status", "Event category", "Level", "Time", "Subscription",
         "Event initiated by", "Resource type", "Resource group", "Resource"],
        *([e["correlation"], e["shown"], e["status"], e["category"], "Informational", e["time"], "s", "deploy", "t",
           "g", e["resource"]] for e in events)])
    return text.getvalue()


def from_the_api(e):
    return {"caller": "deploy", "claims": {OBJECT_ID: "oid-1", "appid": "app"}, "correlationId": e["correlation"],
            "category": {"value": e["category"], "localizedValue": "x"}, "eventTimestamp": e["time"],
            "httpRequest": {"method": e["method"], "clientIpAddress": "192.0.2.1"} if "method" in e else None,
            "operationName": {"value": e["name"], "localizedValue": e["shown"]}, "resourceId": e["resource"],
            "status": {"value": e["status"], "localizedValue": "x"}, "submissionTimestamp": "2025-01-02T00:00:00Z"}


def in_storage(e):
    result = {"Started": "Start", "Accepted": "Accept", "Succeeded": "Success"}.get(e["status"], e["status"])
    return {"time": e["time"], "resourceId": e["resource"].upper(), "operationName": e["name"].upper(),
            "category": e["category"], "resultType": result, "callerIpAddress": "192.0.2.1", "location": "global",
            "correlationId": e["correlation"], "identity": {"claims": {"appid": "deploy", OBJECT_ID: "oid-1"}}}


FORMS = {
    "portal": portal,
    "az": lambda events: json.dumps(list(map(from_the_api, events)), indent=2),
    "rest": lambda events: json.dumps({"value": list(map(from_the_api, events)), "nextLink": None}),
    "storage": lambda events: "".join(json.dumps(in_storage(e)) + "\n" for e in events),
    "event-hub": lambda events: "".join(json.dumps({"records": [in_storage(e)]}) + "\n" for e in events),
}


@pytest.fixture(params=FORMS)
def requests_in(request, replay_files):
    """The minute, second and policy of each request, in time order, given the events of each file."""
    def read(*files):
        rows = decisions(replay_files(list(map(FORMS[request.param], files)), "--decisions", "-", config=""))
        return sorted((row["time"][14:19], row["policy"]) for row in rows)

    return read


def test_the_recorded_export():
    rows = decisions(run("replay", shared_file("inputs/activity-log.csv"), "--decisions", "-"))
    assert sorted(row["policy"] for row in rows) == ["DeleteVM", "UpdateVM"]


def test_each_call_pays_its_policy_once_at_its_start(requests_in):
    events = [e for minute, operation in enumerate(OPERATIONS) for e in call(60 * minute, operation, f"c{minute}")]
    random.Random(1).shuffle(events)
    assert requests_in(events) == [(f"{minute:02}:00", operation[3]) for minute, operation in enumerate(OPERATIONS)]


def test_calls_that_share_a_correlation_id_all_count(requests_in):
    assert requests_in(call(0) + call(60) + call(60, OPERATIONS[4])) == [
        ("00:00", "UpdateVM"), ("01:00", "DeleteVM"), ("01:00", "UpdateVM")]


def test_a_call_counts_once_across_files_and_also_without_its_start(requests_in):
    ended, started, accepted = call(0)
    assert requests_in([ended], [started, accepted], [started]) == [("00:00", "UpdateVM")]
    assert requests_in([ended], [accepted]) == [("00:01", "UpdateVM")]


def test_events_that_nobody_called_are_passed_over(requests_in):
    others = [event(5, status, correlation=category, category=category)
              for category, status in [("Policy", "Started"), ("ResourceHealth", "Active"), ("Alert", "Succeeded")]]
    assert requests_in(others + call(0)) == [("00:00", "UpdateVM")]


def test_a_write_is_a_patch_if_the_log_says_so(replay_files):
    text = FORMS["az"](call(0, OPERATIONS[0], method="PATCH"))
    row, = decisions(replay_files(text, "--decisions", "-", config=""))
    assert (row["method"], row["policy"]) == ("PATCH", "UpdateVM")


@pytest.mark.parametrize("form", FORMS)
def test_the_caller_and_the_principal_are_named(replay_files, form):
    nic = ("../Microsoft.Network/networkInterfaces/write", "Create or Update Network Interface",
           GROUP + "Microsoft.Network/networkInterfaces/nic", "")
    text = FORMS[form]([event(0, "Started", nic, f"c{number}") for number in range(201)] + [event(9, "Failed")])
    found = summary(replay_files(text, "--arm-limits", "--by", "caller", "--json", config=""))
    assert (found["requests"], found["throttled"], found["ranking"][0]["name"]) == (202, 1, "deploy")
    assert found["policies"][0]["offenders"][0]["resource"] == ("-" if form == "portal" else "oid-1")
    assert "passed_over" not in found


def test_an_export_of_log_analytics_has_its_resource_in_either_column(replay_files):
    head = ("TimeGenerated [UTC],OperationNameValue,ActivityStatusValue,CategoryValue,CorrelationId,ResourceId,"
            "_ResourceId")
    row = f'"3/14/2025, 10:00:00.000 AM",MICROSOFT.COMPUTE/VIRTUALMACHINES/START/ACTION,Start,Administrative,c,,{VM}'
    assert [each["policy"] for each in decisions(replay_files(f"{head}\n{row}", "--decisions", "-", config=""))] == [
        "UpdateVM"]


def test_a_log_in_which_no_event_is_a_call_is_refused(replay_files):
    done = replay_files(portal(call(0, category="Verwaltung")), config="")
    assert done.returncode == 2 and "log: no entry is a request" in done.stderr
