"""`sluice pool simulate` and `sluice pool size`."""

import json

import pytest

from harness import run, shared_file


@pytest.fixture
def demand(tmp_path):
    """Three instances are added after an hour, and one more an hour later."""
    path = tmp_path / "<b>demand.csv"
    path.write_text("time,instances\n0,10\n3600,13\n7200,14\n")
    return path


def answer(*arguments):
    done = run("pool", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_simulate_takes_its_times_and_prices_from_the_options(demand):
    states = answer("simulate", demand, "--max", 13, "--provision-seconds", 90, "--start-seconds", 20,
                    "--resume-seconds", 2.5, "--compute-price", 100, "--storage-price", 10,
                    "--network-price", 1)["states"]
    assert [(one["powerState"], one["waitSeconds"]["median"], one["cost"]) for one in states] == [
        ("Running", 0, 333), ("Deallocated", 20, 33), ("Hibernated", 2.5, 33)]
    assert {(one["warm"], one["cold"], one["waitSeconds"]["worst"], one["idleMachineHours"]) for one in states} == {
        (3, 1, 90, 3)}


def test_simulate_reads_the_real_trace():
    found = answer("simulate", shared_file("pools/demand.csv"), "--max", 5, "--min", 5, "--power-state", "running")
    assert (found["warm"], found["cold"]) == (1552, 99)


def test_size_searches_the_minimum_the_maximum_and_the_state(demand):
    found = answer("size", demand, "--warm-percent", 100)
    assert (found["max"], found["min"], found["powerState"], found["cold"]) == (13, 1, "Hibernated", 0)
    costs = [choice["cost"] for choice in found["choices"]]
    assert costs == sorted(costs) and "Running" in {choice["powerState"] for choice in found["choices"]}


@pytest.mark.parametrize("arguments, plots", [(("simulate", "--keep", 2), 3), (("size", "--warm-percent", 75), 4)])
def test_the_page_stands_alone_and_keeps_names_as_text(demand, tmp_path, arguments, plots):
    done = run("pool", *arguments, demand, "--html", tmp_path / "page.html")
    assert "warm share" in done.stdout
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == plots and "Cold starts" in page
    assert not any(text in page for text in ("<b>demand", "<script", "src=", "href="))


def test_a_fault_is_named_and_writes_nothing(demand, tmp_path):
    broken, burst = tmp_path / "broken.csv", tmp_path / "burst.csv"
    broken.write_text("time,instances\n0,1\n5,many\n")
    burst.write_text("time,instances\n0,0\n1,10001\n")
    for cause, *arguments in [
        ("broken.csv:3: instances", "simulate", broken, "--max", 1),
        ("missing.csv", "simulate", tmp_path / "missing.csv", "--max", 1),
        ("above maxReadyCapacity", "simulate", demand, "--max", 1, "--min", 2),
        ("--provision-seconds", "simulate", demand, "--max", 1, "--provision-seconds", -1),
        ("--warm-percent", "size", demand, "--warm-percent", 101),
        ("no pool of up to 10000", "size", burst, "--warm-percent", 100, "--power-state", "Running"),
    ]:
        done = run("pool", *arguments, "--html", tmp_path / "page.html")
        assert done.returncode == 2 and cause in done.stderr and not (tmp_path / "page.html").exists(), done
    assert "would overwrite" in run("pool", "simulate", demand, "--max", 1, "--html", demand).stderr
