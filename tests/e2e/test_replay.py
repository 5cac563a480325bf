import csv
import os
import pty
import random
import re
import select
import subprocess

import pytest

from harness import ROOT, SLUICE, run, shared_file
from replays import decisions, table, verdicts

VM = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/"
ROUTE = '[[route]]\npath = "/{tenant}/{item}"\npolicy = "p"\nsubscription = "{tenant}"\nresource = "{item}"\n'
ONE_A_MINUTE = "[policy.p]\nresource = { refill = 1, capacity = 1 }\n"


def compare_with_azure(*flags):
    """The recorded rows whose buckets differ from ours, and (Azure's, our) resource tokens on the exact rows."""
    path = shared_file("azure/recorded.csv")
    policies = [row["policy"] for row in csv.DictReader(shared_file("azure/policies.csv").read_text().splitlines())]
    levels = {"Resource": "resource_remaining", "SubscriptionMaximum": "subscription_remaining"}
    modelled = {policy + level for policy in policies for level in levels}
    recorded = list(csv.DictReader(path.read_text().splitlines()))
    decided = decisions(run("replay", path, "--decisions", "-", *flags))
    assert len(recorded) == len(decided) == 7151
    different, exact = [], []
    for theirs, ours in zip(recorded, decided):
        assert (ours["time"], ours["url"], ours["verdict"]) == (theirs["time"], theirs["url"], "admitted")
        azure = dict(re.findall(r"Microsoft\.Compute/(\w+);(\d+)", theirs["azure_header"]))
        if azure.keys() & modelled != {ours["policy"] + level for level, column in levels.items() if ours[column]}:
            different.append(theirs["url"])
        if theirs["exact"] == "1":
            exact.append((azure[ours["policy"] + "Resource"], ours["resource_remaining"]))
    return different, exact


def test_recorded_azure_traffic_gets_azures_buckets_and_counts():
    different, exact = compare_with_azure()
    assert len(different) == 17
    assert all(re.search(r"/virtualMachineScaleSets/[^/]+/deallocate\?", url) for url in different)
    assert len(exact) == 452
    assert [pair for pair in exact if pair[0] != pair[1]] == []


def test_the_observed_example_leaves_no_difference():
    assert compare_with_azure("--config", ROOT / "examples/azure-observed.toml")[0] == []


def test_summary_of_six_minutes_on_one_vm(replay):
    result = replay([f"{60 * minute},PATCH,{VM}vm" for minute, count in enumerate([0, 8, 0, 13, 5, 0])
                     for _ in range(count)] + ["300,GET,/other"])
    assert result.stdout.startswith(
        "27 requests from 1970-01-01T00:01:00Z to 1970-01-01T00:05:00Z: 24 admitted, 2 throttled, 1 unmatched.\n")
    assert ["UpdateVM", "26", "2", "resource", "4/1m", "12", "0", "14"] in table(result)
    assert ["subscription", "500/1m", "1,500", "1,488", "13"] in table(result)
    assert ["UpdateVM", "default", "s", "g/vm", "26", "2", "14"] in table(result)


def test_rows_are_decided_in_time_order_and_written_in_file_order(replay):
    rows = ["60,GET,/a/x", "0.5,GET,https://host/a/x?q", "0,PUT,/a/x", "60,GET,/a/x", "9,GET,/"]
    assert replay(rows, "--decisions", "-", config=ONE_A_MINUTE + ROUTE).stdout.splitlines() == [
        "time,method,url,verdict,policy,resource_remaining,subscription_remaining,retry_after_ms",
        "60,GET,/a/x,admitted,p,0,,0",
        "0.5,GET,https://host/a/x?q,throttled,p,0,,59500",
        "0,PUT,/a/x,admitted,p,0,,0",
        "60,GET,/a/x,throttled,p,0,,60000",
        "9,GET,/,unmatched,,,,"]


@pytest.mark.parametrize("refill", ["stepped", "smooth"])
def test_the_capacity_needed_refuses_nothing_and_one_less_does(replay, refill):
    seeded = random.Random(1)
    rows = [f"{seeded.randrange(3600) + seeded.random():.3f},GET,/{seeded.randrange(3)}/{seeded.randrange(4)}"
            for _ in range(600)]

    def summary(resource, subscription):
        return replay(rows, config=f'[policy.p]\nrefill = "{refill}"\n'
                      f"resource = {{ refill = 2, capacity = {resource} }}\n"
                      f"subscription = {{ refill = 7, capacity = {subscription} }}\n{ROUTE}cost = 2\n")

    resource, subscription = (int(row[-1]) for row in table(summary(2, 3))[3:5])
    assert " 0 throttled" in summary(resource, subscription).stdout
    assert " 0 throttled" not in summary(resource - 1, subscription).stdout
    assert " 0 throttled" not in summary(resource, subscription - 1).stdout


def test_regions_do_not_share_buckets(replay):
    rows = ["0,GET,/a/x,east", "0,GET,/a/x,west", "0,GET,/a/x,EAST", "0,GET,/a/x,"]
    options = {"config": ONE_A_MINUTE + ROUTE, "header": "time,method,url,region"}
    assert verdicts(replay(rows, "--decisions", "-", **options)) == ["admitted", "admitted", "throttled", "admitted"]
    assert verdicts(replay(rows, "--decisions", "-", "--region", "west", **options))[3] == "throttled"


def test_the_summary_shows_overrides_and_what_shadow_would_refuse(replay):
    config = (f"{ONE_A_MINUTE}shadow = true\n{ROUTE}"
              '[[override]]\npolicy = "p"\nfor = ["big"]\nresource = { refill = 1, capacity = 5 }\n')
    rows = ["0,GET,/small/x"] * 2 + ["0,GET,/big/x"] * 3
    summary = table(replay(rows, config=config))
    assert ["p (shadow)", "5", "1", "resource", "1/1m", "1", "0", "2"] in summary
    assert ["resource (override)", "1/1m", "5", "2", "3"] in summary
    assert verdicts(replay(rows, "--decisions", "-", config=config)) == ["admitted"] * 5


def test_a_column_stands_for_a_routes_header(replay):
    config = ONE_A_MINUTE + ROUTE.replace('"{tenant}"', '"{header:X-Tenant}"')
    result = replay(["0,GET,/a/x,1", "0,GET,/a/x,2", "0,GET,/b/x,1", "0,GET,/a/x,"], "--decisions", "-", config=config,
                    header="time,method,url,X-Tenant")
    assert verdicts(result) == ["admitted", "admitted", "throttled", "error"]
    assert "line 5: the route needs the header X-Tenant" in result.stderr


def test_a_combined_log(replay):
    line = '::1 - - [14/Sep/2023:13:48:37 +0000] "{}" 200 0 "-" "curl"'
    rows = [line.format(request) for request in ["GET /a/x HTTP/1.1", "-", "GET /a/%78 HTTP/1.0"]]
    result = replay(rows, "--decisions", "-", config=ONE_A_MINUTE + ROUTE, header="")
    assert verdicts(result) == ["admitted", "unmatched", "throttled"]


def test_failures_destroy_no_file(replay, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("time,method,url\n")
    bad_row = replay(["0,GET,/", "01/02/2024,GET,/"], "--decisions", log)
    assert (bad_row.returncode, bad_row.stdout) == (2, "")
    assert 'standard input:3: the time "01/02/2024"' in bad_row.stderr
    assert "would overwrite an input" in run("replay", log, "--html", log).stderr
    assert "No space left on device" in run("replay", log, "--decisions", "/dev/full").stderr
    assert run("replay", log).stdout == "The log has no requests.\n"


def test_progress_shows_on_a_terminal_and_is_erased():
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = b""
    with subprocess.Popen([SLUICE, "replay", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=theirs) as process, open(ours, "rb", 0) as terminal, open(theirs):
        process.stdin.write(b"time,method,url\n")
        for _ in range(1000):
            process.stdin.write(b"0,GET,/\n" * 10000)
            if shown := terminal.read():
                break
        process.stdin.close()
        process.wait()
        assert re.match(rb"\r\x1b\[KReading [\d,]+", shown)
        while not shown.endswith(b"\r\x1b[K"):
            assert select.select([terminal], [], [], 30)[0], "the line was left on the screen"
            shown += terminal.read()


def test_a_browser_shows_the_page_and_names_stay_text(replay, tmp_path):
    name = "%3Cimg%20src=x%3E%1B"
    result = replay([f"{second},GET,/{name}/x" for second in range(3)], "--html", "page.html",
                    config=ONE_A_MINUTE + ROUTE)
    assert ["p", "default", r"<img src=x>\x1b", "x", "3", "2", "3"] in table(result)
    page = subprocess.run(
        ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
         "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/profile", "--dump-dom",
         (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120, check=True).stdout
    assert r"<td>&lt;img src=x&gt;\x1b</td>" in page
    assert page.count('<path class="line') == 3  # admitted, refused, and tokens left
    assert not re.search(r"<(img|script|link)|https?:", page)
