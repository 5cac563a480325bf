"""`sluice replay --arm-limits`: Resource Manager's buckets, in front of Compute's."""

from collections import Counter

from replays import decisions, table, verdicts

GROUP = "/subscriptions/s/resourceGroups/g/providers/"
VM = GROUP + "Microsoft.Compute/virtualMachines/"
NIC = GROUP + "Microsoft.Network/networkInterfaces/"
DECIDE = ["--arm-limits", "--decisions", "-"]
PROXY_HEADER = "time,method,url,region,caller,principal,status,waited_ms,attempts"


def test_of_300_writes_at_once_200_are_admitted_and_the_rest_never_reach_compute(replay):
    rows = [f"0,PATCH,{VM}{number}" for number in range(300)]
    assert "300 admitted, 0 throttled" in replay(rows).stdout
    result = replay(rows, "--arm-limits")
    assert "200 admitted, 100 throttled" in result.stdout
    assert ["ArmWrites", "300", "100", "resource", "10/1s", "200", "0", "300"] in table(result)
    assert ["UpdateVM", "200", "0", "resource", "4/1m", "12", "11", "1"] in table(result)
    *_, refused, later = decisions(replay([*rows, f"1,PATCH,{VM}299"], *DECIDE))
    assert (refused["policy"], refused["retry_after_ms"]) == ("ArmWrites", "1000")
    assert (later["policy"], later["resource_remaining"], later["subscription_remaining"]) == ("UpdateVM", "11", "1299")


def test_writes_to_any_provider_count_and_other_paths_stay_unmatched(replay):
    rows = [f"0,PUT,{NIC}{number}" for number in range(150)] + [f"0,PATCH,{VM}{number}" for number in range(100)]
    assert verdicts(replay([*rows, "0,PUT,/other", "0,GET,/subscriptions"], *DECIDE)) == (
        ["admitted"] * 200 + ["throttled"] * 50 + ["unmatched"] * 2)


def test_a_request_that_compute_refuses_has_paid_in_front(replay):
    decided = decisions(replay([f"0,PATCH,{VM}vm"] * 200 + [f"0,PUT,{NIC}nic"], *DECIDE))
    assert [(row["verdict"], row["policy"]) for row in decided] == (
        [("admitted", "UpdateVM")] * 12 + [("throttled", "UpdateVM")] * 188 + [("throttled", "ArmWrites")])


def test_reads_writes_and_deletes_have_their_own_buckets_which_refill_each_second(replay):
    rows = [f"{second},{method},{NIC}nic" for second in (0, 1) for method in ("GET", "POST", "DELETE")] * 300
    admitted = Counter((row["time"], row["policy"]) for row in decisions(replay(rows, *DECIDE))
                       if row["verdict"] == "admitted")
    assert admitted == {("0", "ArmReads"): 250, ("0", "ArmWrites"): 200, ("0", "ArmDeletes"): 200,
                        ("1", "ArmReads"): 25, ("1", "ArmWrites"): 10, ("1", "ArmDeletes"): 10}


def test_the_proxys_log_gives_each_principal_its_own_bucket_whatever_the_caller_and_the_region(replay):
    def row(number, principal):
        region = ["westus", "eastus", ""][number % 3]
        return f"2025-01-01T00:00:00.{999 - number:03}Z,PUT,{NIC}n?api-version=1,{region},c{number},{principal},200,0,1"

    rows = [row(number, principal) for principal in ("one", "two", "") for number in range(201)]
    assert verdicts(replay(rows, *DECIDE, header=PROXY_HEADER)) == (["throttled"] + ["admitted"] * 200) * 3
    rows = [row(number, principal) for principal in range(16) for number in range(200)]
    assert "3,000 admitted, 200 throttled" in replay(rows, "--arm-limits", header=PROXY_HEADER).stdout


def test_a_file_can_change_a_front_limit_or_put_it_in_shadow(replay):
    config = '[policy.ArmWrites]\nperiod = "1s"\nresource = { refill = 1, capacity = 2 }\n'
    rows = [f"0,PATCH,{VM}vm"] * 3
    assert verdicts(replay(rows, *DECIDE, config=config)) == ["admitted", "admitted", "throttled"]
    summary = table(replay(rows, "--arm-limits", config=config + "shadow = true\n"))
    assert ["ArmWrites (shadow)", "3", "1", "resource", "1/1s", "2", "0", "3"] in summary
    assert ["UpdateVM", "3", "0", "resource", "4/1m", "12", "9", "3"] in summary


def test_a_route_with_the_most_limits_has_room_for_the_one_in_front(replay):
    limits = ", ".join(f'{{ policy = "UpdateVM", subscription = "{number}", cost = 800 }}' for number in range(15))
    config = f'[[route]]\npath = "/subscriptions/s"\nlimits = [{limits}]\n'
    assert verdicts(replay(["0,PUT,/subscriptions/s"] * 2, *DECIDE, config=config)) == ["admitted", "throttled"]
