"""The Grafana dashboard and the alert rules of examples/, on real Prometheus, a real cluster and a lone node."""

import contextlib
import json
import math
import os
import re
import subprocess

import pytest
import yaml

import rls
from cluster import RULES, Cluster, decide
from etcd_cluster import EtcdCluster
from harness import ROOT, Server, wait_until
from native import Check
from pools import call, lease, pool, succeed
from prometheus import Prometheus

ALERTS_FILE = ROOT / "examples/prometheus-alerts.yaml"
ALERTS = {rule["alert"]: rule for group in yaml.safe_load(ALERTS_FILE.read_text())["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((ROOT / "examples/grafana-dashboard.json").read_text())
CONFIG = RULES + '[policy.trial]\nperiod = "24h"\nshadow = true\nsubscription = { refill = 1, capacity = 1 }\n'
CLUSTER_JOB, LONE_JOB = "sluice", "sluice-lone"
SELECTOR = re.compile(r"\b(?:up|sluice_\w+|ratelimit_\w+)\b(?:\{[^}]*\})?")


def make_pools(server):
    """`web` is healthy and has handed out a machine, and `broken` is degraded."""
    pool(server, "create", "web", "--keep", 3)
    succeed(server, lease(server))
    claim(server)
    pool(server, "create", "broken", "--keep", 1)
    order, = wait_until(lambda: lease(server))
    call(server, "POST", f"/v1/orders/{order['id']}/result", {"ok": False, "reason": "no such image"})


def claim(server):
    pool(server, "claim", "web")
    succeed(server, wait_until(lambda: lease(server)))


def send_traffic(server):
    decide(server, *[Check("few", "acme"), Check("trial", "acme")] * 5)
    request = rls.request("d", rls.descriptor("account=acme", "path=/"))
    assert server.request("http", "POST", "/json", request).status in (200, 429)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It has scraped each node before and after some traffic."""
    folder = tmp_path_factory.mktemp("monitoring")
    rules = rls.write_rules(folder / "rules", rls.rules({"key": "account", "descriptors": [rls.rule("path", 1)]}))
    io = os.environ.get("SLUICE_IO", "uring").split(",")[0]
    with contextlib.ExitStack() as stack:
        etcd = stack.enter_context(EtcdCluster(folder))
        cluster = stack.enter_context(Cluster(etcd, folder, io, "--rls-config", rules))
        nodes = [cluster.add(config=CONFIG) for _ in range(3)]
        lone = Server("--config", nodes[0].config, "--rls-config", rules, "--state", folder / "state", io=io)
        stack.callback(lone.stop)
        running = stack.enter_context(Prometheus(folder, {CLUSTER_JOB: nodes, LONE_JOB: [lone]}))
        leader = cluster.settle()[0]
        for server in (leader, lone):
            make_pools(server)
            send_traffic(server)
        wait_until(lambda: len(running.query("sluice_build_info")) == 4, 60)
        wait_until(lambda: len(running.query("count by (job) (ratelimit_service_rate_limit_total_hits)")) == 2)
        for server in (*nodes, lone):
            send_traffic(server)
        for server in (leader, lone):
            claim(server)
        yield running


def result_of(prometheus, expression):
    """Waits for data, since a rate needs a later scrape, and a scrape can fail on a busy machine."""
    try:
        return wait_until(lambda: [series for series in prometheus.query(expression) if math.isfinite(series[1])])
    except AssertionError as error:
        raise AssertionError(f"no data from {expression}") from error


def unknown_names(prometheus, expression):
    """The selectors that match no series, and the labels of `by` and `on` that the selected series lack."""
    found = {selector: prometheus.query(f"last_over_time({selector}[1h])") for selector in SELECTOR.findall(expression)}
    known = {name for result in found.values() for labels, _ in result for name in labels}
    rest = re.sub(r'"[^"]*"', "", SELECTOR.sub("", expression))
    grouping = r"\b(?:by|on) \(([^)]*)\)"
    grouped_by = {name for names in re.findall(grouping, rest) for name in names.split(", ")}
    other_words = set(re.findall(r"\b[a-z_]\w*\b(?!\()", re.sub(grouping, "", rest))) - {
        "and", "or", "unless", "sum", "max"}
    return {selector for selector, result in found.items() if not result} | (grouped_by - known) | other_words


def panels_by_row():
    """A row holds its panels while it is collapsed, and is followed by them while it is open."""
    rows = {}
    for panel in DASHBOARD["panels"]:
        if panel["type"] == "row":
            rows[panel["title"]] = row = list(panel["panels"])
        else:
            row.append(panel)
    return rows


def as_grafana_sends(expression, job):
    return expression.replace("$job", job).replace("$instance", ".*").replace("$__rate_interval", "10m")


@pytest.mark.parametrize("job, row", [(job, row) for job in (CLUSTER_JOB, LONE_JOB) for row in panels_by_row()
                                      if (job, row) != (LONE_JOB, "Cluster")])
def test_every_query_of_the_dashboard_has_data(prometheus, job, row):
    for panel in panels_by_row()[row]:
        assert panel["datasource"]["uid"] == "${datasource}" and panel["targets"]
        for target in panel["targets"]:
            for labels, _ in result_of(prometheus, as_grafana_sends(target["expr"], job)):
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels), panel["title"]
            assert not unknown_names(prometheus, as_grafana_sends(target["expr"], CLUSTER_JOB))


def test_the_dashboards_variables_offer_the_jobs_and_the_nodes(prometheus):
    def choices(variable):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        return {labels[label] for labels, _ in prometheus.query(as_grafana_sends(selector, CLUSTER_JOB))}

    datasource, job, instance = DASHBOARD["templating"]["list"]
    assert (datasource["name"], job["name"], instance["name"]) == ("datasource", "job", "instance")
    wait_until(lambda: choices(job) == {CLUSTER_JOB, LONE_JOB} and len(choices(instance)) == 3)


def test_the_dashboards_rates_span_several_scrapes_of_a_minute():
    """Grafana makes $__rate_interval at least four times a query's own `interval`, and ignores the panel's."""
    targets = [target for panels in panels_by_row().values() for panel in panels for target in panel["targets"]]
    assert {target.get("interval") for target in targets if "$__rate_interval" in target["expr"]} == {"1m"}


def test_a_pools_legend_has_all_that_tells_it_from_a_namesake(prometheus):
    for target in (target for panel in panels_by_row()["Pools"] for target in panel["targets"]):
        for labels, _ in result_of(prometheus, as_grafana_sends(target["expr"], LONE_JOB)):
            _, _, subscription, _, group, *_, name = labels["id"].split("/")
            legend = re.sub(r"{{(\w+)}}", lambda label: labels[label[1]], target["legendFormat"])
            assert legend.startswith(f"{name} in {subscription}/{group}")


def test_the_dashboard_counts_a_clusters_buckets_once(prometheus):
    panel, = [panel for panel in panels_by_row()["Capacity"] if panel["title"] == "Buckets by policy"]
    wait_until(lambda: len(prometheus.query('sluice_policy_buckets_live{policy="few"} == 1')) == 4)
    assert ({"policy": "few"}, 1) in result_of(prometheus, as_grafana_sends(panel["targets"][0]["expr"], CLUSTER_JOB))


def test_the_alerts_name_only_what_the_servers_publish(prometheus):
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", ALERTS_FILE], check=True)
    for name, alert in ALERTS.items():
        prometheus.query(alert["expr"])
        assert not unknown_names(prometheus, alert["expr"]), name
        assert alert["labels"]["severity"] and alert["annotations"]["summary"] and alert["annotations"]["description"]


@pytest.mark.parametrize("right, wrong", [("sluice_decisions_total", "sluice_decision_total"), ("verdict", "verdikt"),
                                          ("overloaded", "overlaoded"), ("policy", "polcy"), ("sluice_", "slice_")])
def test_a_misspelt_name_would_be_noticed(prometheus, right, wrong):
    assert wrong in str(unknown_names(prometheus, ALERTS["SluiceTableFull"]["expr"].replace(right, wrong, 1)))


# The rest gives promtool 40 minutes of the real nodes' series, in its notation: "START+STEPxCOUNT", a step a minute.
def steady(value):
    return f"{value}+0x40"


def rising(per_minute):
    return f"0+{per_minute}x40"


def history(labels, value):
    """A healthy node answers 600 requests a minute at once, and admits them. No time is taken from the real run."""
    if labels["__name__"] == "sluice_cluster_lag_seconds":
        return steady(0.01)
    is_traffic = labels["__name__"].startswith("sluice_request_duration") or labels.get("verdict") == "admitted"
    return rising(600) if is_traffic else steady(value)


def disagreement(folder, series, firing):
    """What promtool objects to, unless exactly the alerts `firing` fire, with the labels that their texts use."""
    used = {label for name in firing for label in re.findall(r"\$labels\.(\w+)", str(ALERTS[name]["annotations"]))}
    expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    checks = [{"expr": f'group by (alertname) (ALERTS{{alertstate="firing"{more}}})', "eval_time": "35m",
               "exp_samples": expected} for more in ("", "".join(f', {label}!=""' for label in used))]
    inputs = [{"series": "{" + ", ".join(f"{name}={json.dumps(text)}" for name, text in labels.items()) + "}",
               "values": values} for labels, values in series]
    (folder / "case.yaml").write_text(json.dumps({
        "rule_files": [str(ALERTS_FILE)], "evaluation_interval": "5m",
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}]}))
    done = subprocess.run(["promtool", "test", "rules", folder / "case.yaml"], capture_output=True, text=True)
    return done.returncode and done.stdout + done.stderr


@pytest.fixture(scope="module")
def healthy(prometheus, tmp_path_factory):
    """The series of all four nodes but for the broken pools, from a moment at which no alert is due."""
    names = {selector.split("{")[0] for alert in ALERTS.values() for selector in SELECTOR.findall(alert["expr"])}

    def quiet_series():
        found = prometheus.query(f'{{__name__=~"{"|".join(names)}", pool!="broken"}}')
        series = [(labels, history(labels, value)) for labels, value in found]
        objection = disagreement(tmp_path_factory.mktemp("healthy"), series, firing=[])
        print(objection or "")
        return not objection and series

    return wait_until(quiet_series)


# An alert, the role of the faulty node, a metric, its new values, and the labels of the series to change.
FAULTS = [
    ("SluiceDown", "follower", "up", steady(0), {}),
    ("SluiceSlowAnswers", "follower", "sluice_request_duration_seconds_bucket", rising(30_000), {"le": "+Inf"}),
    ("SluiceInputPaused", "follower", "sluice_input_paused_seconds_total", rising(1), {"shard": "1"}),
    ("SluiceProcessStalls", "leader", "sluice_stalled_seconds_total", rising(1), {}),
    ("SluiceTableNearlyFull", "leader", "sluice_buckets_live", steady(46_000), {"shard": "1"}),
    ("SluiceTableFull", "leader", "sluice_decisions_total", rising(1), {"policy": "few", "verdict": "overloaded"}),
    ("SluiceTableFull", "leader", "sluice_admitted_when_full_total", rising(1), {"policy": "few"}),
    ("SluiceBadRequests", "follower", "sluice_errors_total", rising(1000), {}),
    ("SluiceTurnsClientsAway", "leader", "sluice_shed_total", rising(1), {}),
    ("SluiceReloadFailed", "leader", "sluice_last_reload_successful", steady(0), {}),
    ("SluiceClusterHasNoLeader", "leader", "sluice_cluster_is_leader", steady(0), {}),
    ("SluiceClusterIsSplit", "follower", "sluice_cluster_is_leader", steady(1), {}),
    ("SluiceClusterLacksNodes", "leader", "sluice_cluster_members", steady(2), {}),
    ("SluiceNodeNotReady", "follower", "sluice_cluster_ready", steady(0), {}),
    ("SluiceNodeCannotReachEtcd", "follower", "sluice_cluster_reaches_etcd", steady(0), {}),
    ("SluiceClusterHasNoLease", "leader", "sluice_cluster_holds_lease", steady(0), {}),
    ("SluiceCopyLags", "follower", "sluice_cluster_lag_seconds", steady(0.2), {}),
    ("SluiceNodeFilesDiffer", "follower", "sluice_cluster_files_differ", steady(1), {}),
    ("SluiceLeaderKeepsChanging", "leader", "sluice_cluster_takeovers_total", rising(1), {}),
    ("SluicePoolEmpty", "leader", "sluice_pool_ready_machines", steady(0), {}),
]


@pytest.mark.parametrize("alert, role, metric, values, labels", FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_fault_fires_its_alert_and_no_other(healthy, tmp_path, alert, role, metric, values, labels):
    instance = next(own["instance"] for own, usual in healthy
                    if (own["__name__"], usual) == ("sluice_cluster_is_leader", steady(float(role == "leader"))))
    faulty = {"__name__": metric, "instance": instance, **labels}
    series = [(own, values if faulty.items() <= own.items() else usual) for own, usual in healthy]
    assert not disagreement(tmp_path, series, firing=[alert])


@pytest.mark.parametrize("metric, values", [
    ("sluice_errors_total", rising(40)),  # over 5% of the requests, but 1% of the checks
    ("sluice_input_paused_seconds_total", "0+0x33 30+0x6"),
    ("sluice_stalled_seconds_total", "0+0x33 30+0x6")])
def test_a_few_bad_checks_or_a_single_stall_fire_nothing(healthy, tmp_path, metric, values):
    series = [(own, values if own["__name__"] == metric else usual) for own, usual in healthy]
    assert series != healthy and not disagreement(tmp_path, series, firing=[])


@pytest.mark.parametrize("job", [CLUSTER_JOB, LONE_JOB])
def test_a_degraded_pool_fires_its_alert(prometheus, healthy, tmp_path, job):
    degraded = result_of(prometheus, f'sluice_pool_degraded{{job="{job}"}}')
    series = healthy + [(labels, steady(value)) for labels, value in degraded]
    assert not disagreement(tmp_path, series, firing=["SluicePoolDegraded"])


def test_every_alert_is_shown_to_fire():
    assert {fault[0] for fault in FAULTS} | {"SluicePoolDegraded"} == set(ALERTS)
