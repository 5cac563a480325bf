"""How `tools/dev bench` judges a row, on made-up figures."""

import runpy

import pytest

from harness import ROOT

RESULTS = runpy.run_path(str(ROOT / "bench/compare/results.py"))
Row, Target, ratio_of = RESULTS["Row"], RESULTS["Target"], RESULTS["ratio_of"]


@pytest.mark.parametrize("ours, control, target, verdict", [
    (70, 100, Target(1.25, at_least=False), "met"),
    (170, 110, Target(1.25, at_least=False), "missed"),
    (70, 130, Target(1.25, at_least=False), "inconclusive"),
    (170, 77, Target(1.25, at_least=False), "inconclusive"),
    (20_000, 105, Target(180), "met"),
    (17_500, 105, Target(180), "inconclusive"),
    (15_000, 105, Target(180), "missed"),
])
def test_a_control_that_is_too_far_off_leaves_a_row_open(ours, control, target, verdict):
    assert Row("", "", "", ratio_of([ours], [100], [control]), target=target).verdict.value == verdict


def test_the_spread_is_the_middle_half_of_the_rounds():
    ratio = ratio_of([10, 40, 30, 90, 20], [10, 10, 10, 10, 10])
    assert (ratio.low, ratio.value, ratio.high, ratio.control) == (2, 3, 4, None)
