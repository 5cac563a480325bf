"""Writes rules for `sluice replay`, and reads what it prints."""

import csv
import json
import re


def decisions(result):
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(result.stdout.splitlines()))


def verdicts(result):
    return [row["verdict"] for row in decisions(result)]


def table(result):
    return [re.split(r"  +", line.strip()) for line in result.stdout.splitlines()]


def summary(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def policy(name, capacity, more=""):
    return f"[policy.{name}]\nsubscription = {{ refill = {capacity}, capacity = {capacity} }}\n{more}\n"


def route(*limits):
    return '[[route]]\npath = "/**"\nlimits = [' + ", ".join(
        f'{{ policy = "{name}", subscription = {key!r} }}' for name, key in limits) + "]\n"


def keyed_by(key, capacity=1):
    return policy("p", capacity) + route(("p", key))


def requests_by_name(result):
    """Of a run with `--by resource --json`, under a route of keyed_by()."""
    return {spender["subscription"]: spender["requests"] for spender in summary(result)["ranking"]}
