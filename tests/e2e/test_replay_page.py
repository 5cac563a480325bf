"""The page of `sluice replay --html`."""

import html
import re

import pytest

from harness import run, shared_file
from replays import keyed_by, policy

DAY = 86_400
BY_TENANT = policy("p", 10) + '[[route]]\npath = "/t/{tenant}"\npolicy = "p"\nsubscription = "{tenant}"\n'
LEFT, RIGHT = 84, 920  # of a plot's frame


@pytest.fixture
def page_of(replay, tmp_path):
    def page(rows, config=BY_TENANT, **options):
        assert replay(rows, "--html", "page.html", config=config, **options).returncode == 0
        return (tmp_path / "page.html").read_text()

    return page


def parts(page, tag):
    """The text under each heading, up to the next of its rank."""
    pieces = re.split(f"<{tag}>(.*?)</{tag}>", page)[1:]
    return dict(zip(map(html.unescape, pieces[::2]), pieces[1::2]))


def rows_in(part):
    return [re.findall("<td.*?>(.*?)</td>", row) for row in re.findall("<tr><td.*", part)]


def plots_in(part):
    return re.findall("<figure>.*?</figure>", part.split("<h2>")[0])


def band_widths(plot):
    return [float(width) for width in re.findall(r'<rect [^>]*width="([\d.]+)"', plot)]


def curve_of(plot, line=0):
    """The function from a share of the x axis to the value that the line shows there last."""
    ticks = [(float(y), float(text.replace(",", "")))
             for y, text in re.findall(r'<path class="grid" d="M84 ([\d.]+)H920"/><text[^>]*>([\d,]+)<', plot)]
    (bottom, _), (top, most) = ticks[0], ticks[-1]
    path = re.findall(r'<path class="line[^"]*" d="(.*?)"', plot)[line]
    points, x = [(LEFT, float(re.match(r"M\S+ ([\d.]+)", path)[1]))], LEFT
    for move, number in re.findall(r"([HV])([\d.]+)", path):
        x = float(number) if move == "H" else x
        points += [(x, float(number))] if move == "V" else []
    return lambda share: round(most * (bottom - [y for x, y in points if x <= LEFT + share * (RIGHT - LEFT)][-1]) /
                               (bottom - top), 1)


def test_a_short_burst_and_a_long_squeeze_both_show(page_of):
    rows = [f"{second},GET,/t/quiet,cron" for second in range(0, 7 * DAY + 1, 3600)]
    rows += [f"{2 * DAY + second * 5.8:.1f},GET,/t/squeezed,poller" for second in range(30_000)]
    # Each of these refuses more than the squeeze does, and there are more of them than the page has room for.
    rows += [f"{6 * DAY + count / 500},GET,/t/burst{number},batch" for number in range(7) for count in range(2000)]
    page = page_of(rows, header="time,method,url,caller")
    sections = parts(page, "h2")
    assert list(sections)[:4] == ["What was refused", "Tokens spent, by caller", "When",
                                  "Tokens left in the worst buckets"]
    burst, squeeze, *others = rows_in(sections["What was refused"])
    assert burst[1:] == ["burst0", "1,990 of 2,000", "1970-01-07T00:00:00Z", "3s", "1", "10", "2,000"]
    assert (squeeze[1], squeeze[4][:2], squeeze[5], len(others)) == ("squeezed", "2d", "1", 4)
    assert [row[0] for row in rows_in(sections["Tokens spent, by caller"])] == ["poller", "cron", "batch"]
    assert re.findall(r'"end">([\d,]+)<', sections["When"]) == ["0", "1", "10", "100", "1,000", "10,000", "100,000"]

    buckets = parts(page, "h3")
    whole, close = plots_in(buckets["p: burst0"])
    assert band_widths(whole) == [4] and curve_of(whole)(0.87) == 10
    assert "Its tokens went to batch" in buckets["p: burst0"]
    assert [curve_of(close)(share) for share in (0.4, 0.6, 0.9)] == [10, 0, 10] and band_widths(close)[0] > 10
    whole, = plots_in(buckets["p: squeezed"])
    assert band_widths(whole) == [pytest.approx((RIGHT - LEFT) * 2 / 7, rel=0.02)]


def test_tokens_left_show_the_refills_between_requests(page_of):
    config = '[policy.p]\nresource = { refill = 2, capacity = 10 }\nsubscription = { refill = 1, capacity = 20 }\n' \
             '[[route]]\npath = "/{r}"\npolicy = "p"\nsubscription = "s"\nresource = "{r}"\n'
    page = page_of(["0,GET,/a"] * 11 + ["0,GET,/b"] * 10 + ["0,GET,/c", "600,GET,/c"], config)
    curves = {name: curve_of(plots_in(part)[0]) for name, part in parts(page, "h3").items()}
    minutes = [0.05, 0.15, 0.25, 0.45, 0.95]
    assert {name: list(map(curve, minutes)) for name, curve in curves.items()} == {
        "p: a of s": [0, 2, 4, 8, 10], "p: s": [0, 1, 2, 4, 9]}
    assert "Its tokens went to a (50%), b (50%)." in page


def test_a_quota_is_plotted_too(page_of):
    config = keyed_by("all").replace("subscription = { refill = 1, capacity = 1 }",
                                     'window = "day"\nsubscription = { quota = 5 }')
    page = page_of(["0,GET,/"] * 6 + [f"{2 * DAY},GET,/"], config)
    assert [curve_of(plots_in(parts(page, "h3")["p: all"])[0])(share) for share in (0.4, 0.6)] == [0, 5]


def test_with_nothing_refused_the_closest_buckets_are_plotted(page_of):
    page = page_of([f"0,GET,/t/{tenant}" for tenant in "abbccc"] + ["60,GET,/t/a"])
    assert "No request was refused." in page and list(parts(page, "h3")) == ["p: c", "p: b"]


def test_the_recorded_log_names_who_spent_the_tokens(tmp_path):
    run("replay", shared_file("inputs/who-spent.csv"), "--config", shared_file("inputs/who-spent.toml"),
        "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert rows_in(parts(page, "h2")["Tokens spent, by resource"])[0][:5] == ["noisy/a", "s", "4", "100%", "4 of 5"]
    assert "Its tokens went to noisy/a (100%)." in page


def test_the_commonest_unmatched_paths_are_listed_with_their_ids_folded(page_of):
    rows = ["0,GET,/t/a"] + ["0,GET,/health?x=1"] * 3 + [f"0,PUT,/v2/users/vm{number}/mail" for number in range(200)]
    assert rows_in(parts(page_of(rows), "h2")["Commonest unmatched paths"]) == [
        ["200", "PUT /v2/users/*/mail"], ["3", "GET /health"]]


def test_a_common_path_is_not_lost_among_very_many_rare_ones(page_of):
    words = str.maketrans("0123456789", "abcdefghij")
    rows = [f"0,GET,/{str(number).translate(words) if number % 100 else 'common'}" for number in range(120_000)]
    page = page_of(["0,GET,/t/a", *rows])
    assert rows_in(parts(page, "h2")["Commonest unmatched paths"])[0] == ["1,200", "GET /common"]


def test_a_burst_is_not_blamed_on_a_steady_caller(page_of):
    rows = [f"{second},GET,/t/a,steady" for second in range(30, DAY, 120)] + ["50021,GET,/t/a,burst"] * 30
    assert "Its tokens went to burst (100%)." in page_of(rows, header="time,method,url,caller")


def test_refusals_that_no_tokens_would_prevent_are_explained(replay, tmp_path):
    (tmp_path / "tenants.csv").write_text("tenant,blocked\nbad,yes\n")
    config = BY_TENANT + '[[route]]\npath = "/big/{tenant}"\npolicy = "p"\nsubscription = "{tenant}"\ncost = 11\n'
    rows = ["0,GET,/t/bad"] * 3 + ["0,GET,/big/a"] * 2
    replay(rows, "--tenants", "tenants.csv", "--html", "page.html", config=config)
    assert rows_in(parts((tmp_path / "page.html").read_text(), "h2")["What was refused"]) == [
        ["p", "bad", "3", "the tenant is blocked"], ["p", "a", "2", "the cost is above its capacity of 10"]]


def test_refusals_in_shadow_are_told_apart(page_of):
    page = page_of(["0,GET,/t/a"] * 12, BY_TENANT.replace("[[route]]", "shadow = true\n[[route]]"))
    assert "For 2 of them the limit is in shadow" in page
