"""`sluice replay --by`: who spent the tokens, and whether following the advice really ends the throttling."""

import random
from collections import namedtuple

import pytest

from harness import run, shared_file, wait_until
from replays import keyed_by, summary, table

GROUP = "/subscriptions/s/resourceGroups/g/providers/"
VM = GROUP + "Microsoft.Compute/virtualMachines/"
CALLERS = "time,method,url,caller"
PROXY_HEADER = "time,method,url,region,caller,principal,status,waited_ms,attempts"
OPERATIONS = {"GET": "VirtualMachines_Get", "PATCH": "VirtualMachines_Update"}
EPOCH_MS = 1_700_000_000_000

Call = namedtuple("Call", "time_ms method vm caller")


def rows_of(calls):
    return [f"{EPOCH_MS + call.time_ms},{call.method},{VM}{call.vm},{call.caller}" for call in calls]


def polls(vm, interval_ms, seconds, caller="poller", start_ms=0):
    return [Call(start_ms + time_ms, "GET", vm, caller) for time_ms in range(0, seconds * 1000, interval_ms)]


def advice_in(result):
    return result.stdout.split("What callers can change\n")[1].splitlines()


def following(advice, calls):
    """The calls as callers who took the advice would send them, by the manual's table of the kinds of change."""
    changes = {}
    for number, change in enumerate(advice):
        for resource in change["resources"]:
            changes.setdefault((change["caller"], change["operation"], resource), []).append((number, change))
    last_ms, sent = {}, []
    for call in sorted(calls, key=lambda call: call.time_ms):
        paces = {(number, None if change["kind"] == "space_all" else call.vm): change
                 for number, change in changes.get((call.caller, OPERATIONS[call.method], f"g/{call.vm}"), [])}
        begun = [(last_ms[key], change) for key, change in paces.items() if key in last_ms]
        if any(change["kind"] == "poll_less" and last >= call.time_ms for last, change in begun):
            continue
        time_ms = max([call.time_ms] + [last + change["interval_ms"] for last, change in begun])
        last_ms.update(dict.fromkeys(paces, time_ms))
        sent.append(call._replace(time_ms=time_ms))
    return sent


def test_the_one_who_spent_a_shared_budget_is_named_although_another_was_throttled():
    done = run("replay", shared_file("inputs/who-spent.csv"), "--config", shared_file("inputs/who-spent.toml"),
               "--by", "resource")
    ranking = table(done)[table(done).index(["Tokens spent, by resource"]) + 2:]
    assert [row[:6] for row in ranking[:2]] == [["noisy/a", "s", "4", "100%", "4 of 5", "0"],
                                                ["quiet/b", "s", "0", "0%", "1 of 5", "1"]]
    assert advice_in(done) == [
        "A caller polls noisy/a with VirtualMachineScaleSetVMs_List every 1 s; every 20 s would leave more for the "
        "other requests.", "With this change, no request of the log is throttled."]


def test_a_poller_is_told_the_shortest_interval_that_is_never_throttled(replay):
    calls = polls("vm", 2000, 600) + polls("calm", 30_000, 600)
    assert advice_in(replay(rows_of(calls), "--by", "caller", header=CALLERS)) == [
        "poller polls g/vm with VirtualMachines_Get every 2 s; every 5 s would never be throttled.",
        "With this change, no request of the log is throttled."]
    assert " 0 throttled" in replay(rows_of(polls("vm", 5000, 86_400)), header=CALLERS).stdout
    assert " 0 throttled" not in replay(rows_of(polls("vm", 4900, 86_400)), header=CALLERS).stdout


@pytest.mark.parametrize("calls, sentences", [
    ([Call(0, "PATCH", number, "deploy") for number in range(300)],
     ["deploy calls VirtualMachines_Update on 300 resources (such as g/0) 300 times at once; one call every 120 ms in "
      "all would never be throttled."]),
    ([Call(200 * number, "PATCH", "vm", "tagger") for number in range(16)],
     ["tagger calls VirtualMachines_Update on g/vm 16 times in 3 s; one call every 15 s would never be throttled."]),
    ([call for vm in range(30) for call in polls(vm, 2000, 300, start_ms=vm)],
     ["poller polls 30 resources (such as g/0) with VirtualMachines_Get every 2 s; every 5 s would never be "
      "throttled."]),
    (polls("vm", 1000, 600, "eager") + polls("vm", 15_000, 600, "modest", 500),
     ["eager polls g/vm with VirtualMachines_Get every 1 s; every 8 s would never be throttled."]),
], ids=["burst", "updates", "fleet", "shared"])
def test_the_advice_fits_the_habit_and_following_it_ends_the_throttling(replay, calls, sentences):
    before = summary(replay(rows_of(calls), "--arm-limits", "--by", "caller", "--json", header=CALLERS))
    assert before["throttled"] > 0 and [change["text"] for change in before["advice"]] == sentences
    after = replay(rows_of(following(before["advice"], calls)), "--arm-limits", header=CALLERS)
    assert " 0 throttled" in after.stdout


def burst(count, caller="deploy", start_ms=0):
    return [Call(start_ms + 10 * number, "PATCH", f"{caller}{number}", caller) for number in range(count)]


# UpdateVM refills 500 a minute, and Resource Manager 600 writes. LowCostGet refills 8,000 a minute.
@pytest.mark.parametrize("calls, intervals_ms", [
    (burst(2500), [120]),
    (burst(400, "a") + burst(400, "b"), [300, 300]),  # 240, rounded up
    (burst(400, "a") + burst(400, "b", start_ms=3_600_000), [120, 120]),
], ids=["alone", "together", "apart"])
def test_a_pace_can_be_kept_up_under_a_bucket_that_the_log_does_not_drain(replay, calls, intervals_ms):
    advice = summary(replay(rows_of(calls), "--arm-limits", "--by", "caller", "--json", header=CALLERS))["advice"]
    assert [change["interval_ms"] for change in advice] == intervals_ms


def test_the_advised_pace_lasts_and_a_faster_one_does_not(replay):
    for interval_ms, lasts in (120, True), (110, False):
        calls = [Call(interval_ms * number, "PATCH", number % 2500, "deploy") for number in range(20_000)]
        assert (" 0 throttled" in replay(rows_of(calls), "--arm-limits", header=CALLERS).stdout) == lasts


def test_the_paces_of_many_resources_together_fit_their_subscription(replay):
    config = ("[policy.LowCostGet]\nresource = { refill = 12, capacity = 12 }\n"
              "subscription = { refill = 60, capacity = 1000 }\n")

    def report(interval_ms, seconds):
        calls = [call for vm in range(10) for call in polls(vm, interval_ms, seconds, start_ms=vm)]
        return summary(replay(rows_of(calls), "--by", "caller", "--json", header=CALLERS, config=config))

    assert [change["interval_ms"] for change in report(2000, 60)["advice"]] == [10_000]
    assert report(10_000, 7200)["throttled"] == 0 < report(5000, 7200)["throttled"]


def random_limits(seeded, policy):
    if seeded.random() < 0.2:
        return (f'[policy.{policy}]\nwindow = "{seeded.choice(["minute", "hour"])}"\n'
                f"resource = {{ quota = {seeded.randint(10, 40)} }}\nsubscription = {{ quota = 90 }}\n")
    return (f'[policy.{policy}]\nrefill = "{seeded.choice(["stepped", "smooth"])}"\n'
            f'period = "{seeded.choice([1, 10, 60])}s"\n'
            f"resource = {{ refill = {seeded.randint(1, 12)}, capacity = {seeded.randint(4, 30)} }}\n"
            f"subscription = {{ refill = {seeded.randint(5, 50)}, capacity = {seeded.randint(20, 90)} }}\n")


def random_calls(seeded):
    calls = []
    for caller in "abc":
        for _ in range(seeded.randint(1, 3)):
            start_ms, vms = seeded.randrange(120_000), range(seeded.choice([1, 1, 4, 40]))
            if seeded.random() < 0.5:
                interval_ms = seeded.choice([500, 2000, 7000, 30_000])
                calls += [call for vm in vms[:4] for call in polls(vm, interval_ms, 180, caller, start_ms + vm)]
            else:
                method, length_ms = seeded.choice(list(OPERATIONS)), seeded.choice([1, 5000, 300_000])
                calls += [Call(start_ms + seeded.randrange(length_ms), method, seeded.choice(vms), caller)
                          for _ in range(seeded.choice([3, 30, 250]))]
    return calls


def test_on_random_logs_following_the_advice_does_just_what_it_says(replay):
    outcomes = []
    for seed in range(40):
        seeded = random.Random(seed)
        options = {"config": random_limits(seeded, "LowCostGet") + random_limits(seeded, "UpdateVM"), "header": CALLERS}
        flags = ["--by", "caller", "--json"] + ["--arm-limits"] * (seed % 2)
        calls = random_calls(seeded)
        before = summary(replay(rows_of(calls), *flags, **options))
        after = summary(replay(rows_of(following(before["advice"], calls)), *flags, **options))
        assert after["throttled"] == before["throttled_if_followed"], f"seed {seed}"
        outcomes.append((before["throttled"] > 0, after["throttled"] > 0))
    assert outcomes.count((True, False)) >= 35 and (True, True) not in outcomes


def test_advice_promises_no_more_than_it_can_keep(replay):
    crowd = [Call(0, "PATCH", "vm", f"user{number}") for number in range(13)]

    def advice(calls):
        return advice_in(replay(rows_of(calls), "--by", "caller", header=CALLERS))

    assert advice(crowd[:12]) == ["No request is throttled, so no caller needs to slow down."]
    assert advice(crowd)[0].startswith("No slower pace was found that helps.")
    assert advice(crowd + polls("vm", 2000, 120))[1] == "With this change, the throttled requests fall from 13 to 1."


def test_the_ranking_counts_tokens_that_were_really_spent(replay):
    config = ('[policy.p]\nsubscription = { refill = 1, capacity = 20 }\n'
              '[[route]]\npath = "/{t}/search"\npolicy = "p"\nsubscription = "{t}"\ncost = 8\n'
              '[[route]]\nname = "read"\npath = "/{t}/items/{i}"\npolicy = "p"\nsubscription = "{t}"\n'
              'resource = "{i}"\n')
    rows = ["0,GET,/a/search,big"] * 3 + ["1,GET,/a/items/x,small"] * 4 + ["2,GET,/b/items/x,small", "3,GET,/,lost"]

    def ranking(by):
        return [(each["name"], each.get("subscription"), each["tokens"], each["requests"], each["refused"])
                for each in summary(replay(rows, "--by", by, "--json", config=config, header=CALLERS))["ranking"]]

    assert ranking("caller") == [("big", None, 16, 3, 1), ("small", None, 5, 5, 0)]
    assert ranking("OPERATION") == [("GET /{t}/search", None, 16, 3, 1), ("read", None, 5, 5, 0)]
    assert ranking("resource") == [(None, "a", 16, 3, 1), ("x", "a", 4, 4, 0), ("x", "b", 1, 1, 0)]


def test_the_proxys_log_is_ranked_with_other_providers_calls(replay):
    nic = GROUP + "Microsoft.Network/networkInterfaces/nic?api-version=1"
    rows = [f"2025-01-01T00:00:00.{900 - number}Z,PATCH,{VM}{'vm' if number % 2 else 'VM'},westus,tags,app,200,0,1"
            for number in range(13)]
    rows += [f"2025-01-01T00:00:00.000Z,PATCH,{VM}vm,eastus,tags,app,200,0,1",
             f"2025-01-01T00:00:01.000Z,PUT,{nic},,terraform,,201,7,1"]

    def report(by):
        return replay(rows, "--arm-limits", "--by", by, header=PROXY_HEADER)

    assert ["tags", "27", "96%", "14 of 15", "1", "ArmWrites 14, UpdateVM 13"] in table(report("caller"))
    assert ["g/networkInterfaces/nic", "s", "1", "4%", "1 of 15", "0", "ArmWrites 1"] in table(report("resource"))
    assert "\nPUT Microsoft.Network/networkInterfaces " in report("operation").stdout
    assert advice_in(report("caller"))[0].startswith("tags calls VirtualMachines_Update on g/VM in westus 13 times")


@pytest.mark.parametrize("columns, cells", [
    ("Caller,user_agent", "me,curl"), ("caller,User-Agent", ",me"), ("X-Sluice-Caller", "me"), ("appId", "me"),
    ("Event initiated by", "me"), ("http_user_agent,principal", "me,app"), ("principal,ip", "me,192.0.2.1"),
    ("user,user", "-,me"),
])
def test_the_caller_is_found_under_its_usual_names(replay, columns, cells):
    result = replay([f"0,GET,{VM}vm,{cells}"], "--by", "caller", "--json", header=f"time,method,url,{columns}")
    assert summary(result)["ranking"][0]["name"] == "me"


def test_an_access_log_gives_the_user_agent_or_else_the_client(replay):
    line = f'192.0.2.1 - - [14/Sep/2023:13:48:37 +0000] "GET {VM}vm HTTP/1.1" 200 0 "-" "{{}}"'
    result = replay(map(line.format, ["azcli/2.5", "azcli/2.5", "-"]), "--by", "caller", "--json", header="")
    assert [each["name"] for each in summary(result)["ranking"]] == ["azcli/2.5", "192.0.2.1"]
    assert "The log names no callers" in replay([f"0,GET,{VM}vm"], "--by", "caller").stdout


def test_names_stay_text_and_credentials_stay_hidden_in_every_form(replay, tmp_path):
    config = ('[policy.p]\nresource = { refill = 1, capacity = 1 }\n'
              '[[route]]\npath = "/{t}"\npolicy = "p"\nsubscription = "{t}"\nresource = "{query:api_key}"\n')
    rows = [f"{second},GET,/a?api_key=hunter2,<img src=x>\x1b[2J" for second in range(5)]
    text, as_json = (replay(rows, "--by", "resource", "--html", "page.html", *flags, config=config, header=CALLERS)
                     for flags in ([], ["--json"]))
    page = (tmp_path / "page.html").read_text()
    for output in (text.stdout, as_json.stdout, page):
        assert "hunter2" not in output and "\x1b" not in output and "polls digest:" in output
    assert "Tokens spent, by resource" in page and "<td>digest:" in page
    assert r"&#60;img src=x&#62;\x1b[2J polls" in page and "<img" not in page


def test_long_lists_are_cut_in_text_and_whole_in_json(replay):
    rows = rows_of([Call(0, "PATCH", number, f"tool{number}") for number in range(25)] * 13)
    text = replay(rows, "--by", "caller", header=CALLERS)
    assert "--json lists the other 5.\n" in text.stdout
    assert advice_in(text)[10:] == [
        "--json lists the other 15.",
        "These 25 changes count on each other. With them, no request of the log is throttled."]
    whole = summary(replay(rows, "--by", "caller", "--json", header=CALLERS))
    assert len(whole["ranking"]) == len(whole["advice"]) == 25


def test_json_has_the_summary_and_shares_standard_output_with_nothing(replay, tmp_path):
    rows = [f"0,PATCH,{VM}vm"] * 13 + ["60,GET,/other"]
    assert summary(replay(rows, "--json", "--decisions", "out.csv")) == {
        "requests": 14, "from": "1970-01-01T00:00:00Z", "to": "1970-01-01T00:01:00Z", "admitted": 12, "throttled": 1,
        "too_costly": 0, "blocked": 0, "errors": 0, "unmatched": 1,
        "policies": [{
            "policy": "UpdateVM", "shadow": False, "requests": 13, "refused": 1,
            "limits": [{"level": level, "refill": refill, "period_ms": 60_000, "capacity": 3 * refill,
                        "least_left": 3 * refill - 12, "capacity_needed": 13}
                       for level, refill in [("resource", 4), ("subscription", 500)]],
            "offenders": [{"region": "default", "subscription": "s", "resource": "g/vm", "requests": 13, "refused": 1,
                           "capacity_needed": 13}]}]}
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 15
    assert summary(replay([], "--json", "--by", "caller"))["ranking"] == []
    for flags in (["--json", "--html", "-"], ["--json", "--decisions", "-"], ["--by", "caller", "--decisions", "-"]):
        done = replay(rows, *flags)
        assert (done.returncode, done.stdout) == (2, "") and "standard output" in done.stderr
    assert "--by" in replay(rows, "--by", "colour").stderr


def test_a_log_that_the_real_proxy_wrote_names_its_callers(endpoint, tmp_path):
    azure = endpoint("emulate", "--no-tls")
    proxy = endpoint("proxy", "--no-tls", "--upstream", azure.url, "--log", tmp_path / "calls.csv")
    url = "/subscriptions/s/providers/Microsoft.Compute/locations/westus/virtualMachines?api-version=2024-07-01"
    for caller in ("lister, the", "other", "lister, the"):
        assert proxy.call("GET", url, headers={"X-Sluice-Caller": caller}).status == 200
    wait_until(lambda: (tmp_path / "calls.csv").read_text().count("\n") == 4)
    ranking = summary(run("replay", tmp_path / "calls.csv", "--arm-limits", "--by", "caller", "--json"))["ranking"]
    assert [(each["name"], each["requests"], each["tokens"]) for each in ranking] == [
        ("lister, the", 2, 4), ("other", 1, 2)]


def test_reading_many_paths_once_each_is_no_poll(replay):
    def advised(paths):
        rows = [f"{second},GET,/{path}" for second, path in enumerate(paths)]
        found = summary(replay(rows, "--by", "caller", "--json", config=keyed_by("all", 10)))
        return [change["kind"] for change in found["advice"]]

    assert advised(["a", "b"] * 50) == ["poll_less"]
    assert advised(range(100)) == ["space_each"]
