"""Several files, gzip, --column, --date-order and --skip-bad-rows, for request logs and for demand files."""

import gzip
import html
import json
import lzma
import os
import subprocess

import pytest

from harness import SLUICE, run, shared_file
from logs import LOGS
from replays import decisions, keyed_by, requests_by_name, summary, verdicts

HEAD = "time,method,url\n"


def refusal(done):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def dated(*dates):
    return HEAD + "".join(f'"{date}",GET,/\n' for date in dates)


def span(done):
    return summary(done)["from"][:16], summary(done)["to"][:16]


def json_lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def test_several_files_are_decided_together_in_time_order(replay_files):
    files = [HEAD + "9,GET,/late\n", "", json_lines({"msg": "started"}),
             gzip.compress(HEAD.encode() + b"1,GET,/a\n" * 2)]
    done = replay_files(files, "--decisions", "-")
    assert verdicts(done) == ["throttled", "admitted", "admitted"]
    assert "2 of the files had no requests. The first is log2: it is empty" in done.stderr
    assert "log1: it is empty" in refusal(replay_files(["", "\n"]))
    assert "./log1 is named twice" in refusal(replay_files(files, "./log1"))
    assert "absent: No such file" in refusal(replay_files(files, "absent"))
    assert "would overwrite an input" in refusal(replay_files(files, "--html", "log4"))
    done = replay_files([LOGS["caddy"][0], LOGS["envoy"][0]], config=keyed_by("{header:X-Tenant}"))
    assert "the first is at line 1 of log2: the route needs the header X-Tenant" in done.stderr


def test_gzip_comes_whole_from_a_pipe_or_is_refused(replay_files):
    rows = "".join(f"{second},GET,/{second}\n" for second in range(30_000))
    packed = gzip.compress((HEAD + rows).encode())
    piped = subprocess.run([SLUICE, "replay", "-", "--json"], input=packed + gzip.compress(b"1,GET,/\n"),
                           capture_output=True, timeout=120)
    assert json.loads(piped.stdout)["requests"] == 30_001
    assert "log: its gzip data is cut short" in refusal(replay_files(packed[:-20], "--skip-bad-rows"))
    assert "log: its gzip data is damaged" in refusal(replay_files(packed[:-6] + b"xxxxxx", "--skip-bad-rows"))


@pytest.mark.parametrize("text", [
    "Timestamp (UTC);HTTP Method;Request URI\n60;PUT;/a?b\n",
    "Date,Time,Method,Path,Query\n1970-01-01,00:01:00,PUT,/a,b\n",
    "start_time,time,path,url,method,query\n0,60,/x,/a?b,PUT,c\n",
    '@timestamp,request\n60,"PUT /a?b HTTP/1.1"\n',
    json_lines({"@timestamp": 60, "http": {"method": "PUT"}, "url": {"path": "/a", "query": "b"}}),
])
def test_common_names_are_recognised(replay_files, text):
    row, = decisions(replay_files(text, "--decisions", "-"))
    assert (row["method"], row["url"]) == ("PUT", "/a?b")
    assert span(replay_files(text, "--json"))[0] == "1970-01-01T00:01"


def test_a_refusal_lists_the_columns_and_a_flag_names_one(replay_files):
    table = "Requests of Monday\ncreation_time,Method,url,who\n60,GET,/,acme\n"
    entries = json_lines({"msg": "started"}, {"creation_time": 60, "Method": "GET", "url": "/", "who": "acme"})
    for text in (table, entries):
        said = refusal(replay_files(text))
        assert '"creation_time", "Method", "url", "who". Name the one for time with --column time=NAME' in said
        flags = ["--column", "time=creation_time", "--column", "X-Tenant=WHO", "--by", "resource", "--json"]
        assert requests_by_name(replay_files(text, *flags, config=keyed_by("{header:X-Tenant}"))) == {"acme": 1}
        said = refusal(replay_files(text, *flags[:2], "--column", "client=whom"))
        assert '--column names "whom", which it does not have' in said and '"who"' in said
    said = refusal(replay_files(json_lines({"at": 1, "call": {"how": "GET", "to": "/"}})))
    assert '"at", "call.how", "call.to"' in said
    assert "WHAT=NAME" in refusal(replay_files(table, "--column", "time"))
    assert "two columns" in refusal(replay_files(table, "--column", "time=a", "--column", "TIME=b"))


@pytest.mark.parametrize("path", ["call.to", ".call.to[0]", "$.call.to", "CALL.TO"])
def test_a_json_path_names_a_field(replay_files, path):
    text = json_lines({"time": 1, "url": "/wrong", "call": {"to": ["/right"], "method": "GET"}})
    flags = ["--column", f"url={path}", "--column", "method=call.method"]
    row, = decisions(replay_files(text, *flags, "--decisions", "-"))
    assert row["url"] == "/right"


def test_a_table_without_a_header_shows_none_of_its_cells(replay_files):
    said = refusal(replay_files("2025-01-01,GET,/a,s3cret\n"))
    assert "no header found" in said and "s3cret" not in said


@pytest.mark.parametrize("dates, flags, expected", [
    (["1/2/2025 9:00", "1/13/2025 9:00"], [], ("2025-01-02T09:00", "2025-01-13T09:00")),
    (["13-01-2025 09:00", "01-02-2025 09:00"], [], ("2025-01-13T09:00", "2025-02-01T09:00")),
    (["1/2/2025, 9:00:00\u202fPM", "2025-01-01"], ["--date-order", "mdy"], ("2025-01-01T00:00", "2025-01-02T21:00")),
    (["1/2/25 9:00", "3/3/25 9:00"], ["--date-order", "dmy"], ("2025-02-01T09:00", "2025-03-03T09:00")),
    (["3/3/2025", "Tue Mar 04 2025 10:00:00 GMT+0100 (Central European Standard Time)"], [],
     ("2025-03-03T00:00", "2025-03-04T09:00")),
])
def test_day_and_month_are_settled(replay_files, dates, flags, expected):
    assert span(replay_files(dated(*dates), "--json", *flags)) == expected


def test_a_later_date_settles_the_order_in_which_requests_are_decided(replay_files):
    dates = ["2/1/2025", "1/2/2025", "1/3/2025"]
    config = '[policy.p]\nwindow = "month"\nsubscription = { quota = 1 }\n[[route]]\npath = "/**"\npolicy = "p"\n' \
             'subscription = "all"\n'
    decided = [verdicts(replay_files(dated(*dates, last), "--decisions", "-", config=config))[:3]
               for last in ("12/31/2025", "31/12/2025")]
    assert decided == [["admitted", "admitted", "throttled"], ["admitted"] * 3]


def test_dates_that_stay_ambiguous_or_disagree_are_refused(replay_files):
    said = refusal(replay_files([dated("13/1/2025"), dated("1/1/2025", "1/2/2025")], "--skip-bad-rows"))
    assert 'log2:3: the time "1/2/2025" can have the day or the month first' in said and "--date-order" in said
    assert 'log:3: the time "1/14/2025" has the month first, but line 2 has the day first' in refusal(
        replay_files(dated("13/1/2025", "1/14/2025")))
    assert "but --date-order has the month first" in refusal(replay_files(dated("13/1/2025"), "--date-order", "mdy"))
    assert "year of two digits" in refusal(replay_files(dated("13/1/25")))


@pytest.mark.parametrize("name, bad", [
    ("caddy", ['{"ts":1,"request":', "2025/01/13 12:00:00 [error] upstream", '{"method":"GET","url":"/"}']),
    ("caddy", ['{"a":' * 300, '{"a":"' + "x" * (1 << 20) + '"}', '{"records":[{"a":1}']),
    ("envoy", ["[2025-01-13 12:00:00.000][1][info][main] starting", '[soon] "GET / HTTP/1.1"', '"']),
    ("application-load-balancer", ["https 2025-01-13T12:00:00.000000Z app/a/1", "x", '"a" "b']),
    ("cloudfront", ["2025-01-13\t12:00:00", "x", "\t" * 9 + "x\t"]),
    ("table", ["soon,GET,/", "1,GET", "1,GET,/,a,b"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_row_stops_the_replay_unless_it_is_skipped_and_counted(replay_files, name, bad):
    *head, first, second, third, fourth = (dated(1, 2, 3, 4) if name == "table" else LOGS[name][0]).splitlines()
    text = "\n".join([*head, first, bad[0], second, bad[1], third, fourth, bad[2]])
    said = refusal(replay_files(text))
    assert f"log:{len(head) + 2}: " in said and "--skip-bad-rows" in said
    found = summary(replay_files(text, "--skip-bad-rows", "--json"))
    assert (found["requests"], found["skipped_rows"]) == (4, 3)
    assert f"Skipped 3 bad rows. The first is at log:{len(head) + 2}: " in replay_files(text, "--skip-bad-rows").stdout


@pytest.mark.parametrize("name", ["caddy", "envoy", "application-load-balancer"])
def test_a_log_that_starts_in_the_middle_of_a_line_is_still_recognised(replay_files, name):
    found = summary(replay_files(LOGS[name][0][70:], "--skip-bad-rows", "--json"))
    assert (found["requests"], found["skipped_rows"]) == (3, 1)


def test_what_cannot_be_skipped_safely_is_refused(replay_files):
    for text, cause in [(HEAD + '1,GET,"/a\n2,GET,/b\n', "log:2: a quote is opened and never closed"),
                        (HEAD + "soon,GET,/\n", "no row is good"),
                        (LOGS["indented-array"][0][:-2], "the file is not JSON: it ends in the middle of a list"),
                        ('[\n{"a": 1},\n{"a" 1}\n]', "log:3: the file is not JSON: missing a colon"),
                        (LOGS["har"][0][:-8], "it ends in the middle")]:
        assert cause in refusal(replay_files(text, "--skip-bad-rows"))


def test_the_line_of_a_fault_is_right_far_into_a_document(replay_files):
    entries = [{"time": second, "method": "GET", "url": "/"} for second in [*range(5000), "soon"]]
    assert f"log:{5 * 5000 + 3}: the time" in refusal(replay_files(json.dumps({"value": entries}, indent=1)))


@pytest.mark.unsanitized
@pytest.mark.parametrize("start, between, end", [("", "\n", ""), ("[", ",", "]")], ids=["lines", "array"])
def test_memory_does_not_hold_the_text(tmp_path, start, between, end):
    (tmp_path / "a.toml").write_text(keyed_by("everyone").replace("/**", "/a/**"))
    command = [SLUICE, "replay", "-", "--config", "a.toml", "--decisions", os.devnull, "--html", "page.html", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path, text=True) as process:
        process.stdin.write(start)
        for number in range(50_000):
            entry = {"time": number, "method": "GET", "url": f"/{'ab'[number % 2]}/{number}/{'x' * 2000}", number: 1}
            process.stdin.write(json.dumps(entry) + between)
        process.stdin.flush()
        with open(f"/proc/{process.pid}/status") as status:
            peak_kib = int(next(line for line in status if line.startswith("VmHWM")).split()[1])
        assert json.loads(process.communicate(end)[0])["requests"] == 50_000
    assert peak_kib < 40_000  # the text is 100 MB


@pytest.fixture
def study(tmp_path):
    def simulate(text, *flags):
        (tmp_path / "demand").write_bytes(text.encode() if isinstance(text, str) else text)
        return run("pool", "simulate", "demand", "--keep", 1, "--power-state", "Running", *flags, cwd=tmp_path)

    return simulate


def test_the_recorded_jobs_with_no_start_or_no_end(study):
    found = json.loads(study(shared_file("inputs/open-jobs.csv").read_text(), "--json").stdout)
    assert (found["warm"], found["cold"]) == (2, 0)


def test_jobs_may_have_no_start_or_no_end_in_any_form(study):
    jobs = [{"id": 1, "started_at": None, "completed_at": None}, {"completed_at": 900},
            {"started_at": 600, "completed_at": 1200}, {"started_at": 1000}]
    for text, flags in [("job,start,end\na,,\nb,,900\nc,600,1200\nd,1000,\n", []),
                        ("Start|End|Nodes|Date\nNone|Unknown|4|1\nNULL|900|4|1\n600|1200|4|1\n1000|-|4|1\n", []),
                        (json.dumps(jobs), []), (gzip.compress(json_lines(*jobs).encode()), []),
                        ("time,instances,in,out\n1,9,,\n1,9,,900\n1,9,600,1200\n1,9,1000,\n",
                         ["--column", "start=in", "--column", "end=out"])]:
        assert study(text, *flags).stdout.startswith("Over 10m, demand is between 2 and 3 instances, and 2 are added.")
    assert "no job has a start or an end" in refusal(study("job,start,end\na,,\n"))


def test_a_demand_file_takes_the_same_flags(study):
    text = "creation_time,replicas\n1/2/2025,1\n1/3/2025,many\n1/4/2025,3\n"
    assert '"creation_time", "replicas". Name the one for time' in refusal(study(text))
    flags = ["--column", "time=creation_time", "--skip-bad-rows"]
    assert "--date-order" in refusal(study(text, *flags))
    done = study(text, *flags, "--date-order", "mdy")
    assert done.stdout.startswith("Over 2d, demand is between 1 and 3")
    assert "Skipped 1 bad row, at demand:3" in done.stderr
    assert study(text + "1/13/2025,3\n", *flags).stdout.startswith("Over 11d")
    assert 'and not for "url"' in refusal(study(text, "--column", "url=x"))


def test_a_job_is_judged_by_the_order_that_a_later_date_settles(study):
    jobs = "start,end\n1/3/2025,2/1/2025\n{0},{0}\n"
    assert study(jobs.format("1/13/2025")).stdout.startswith("Over 29d")
    assert "demand:2: the end is before the start" in refusal(study(jobs.format("13/1/2025")))


def test_a_schedulers_steps_and_jobs_that_never_ran_need_no_instance(study):
    slurm = ("JobID|State|Start|End|Nodes\n7|COMPLETED|0|60|8\n7.batch|COMPLETED|0|60|1\n7.0|COMPLETED|0|60|8\n"
             "8.0|RUNNING|120|Unknown|1\n9|CANCELLED by 1|None|90|1\n10|PENDING|Unknown|Unknown|1\n")
    done = study(slurm)
    assert done.stdout.startswith("Over 2m, demand is between 0 and 1 instances, and 2 are added.")
    assert "not demand: 4 entries" in done.stderr and 'one instance, whatever its column "Nodes"' in done.stderr
    assert "2 are added" in study("job_id,start,end\n7,0,60\n7.1,0,60\n").stdout
    steps = [{"started_at": 0, "completed_at": 30}] * 3
    jobs = [{"steps": steps, "started_at": 0, "completed_at": 60},
            {"startedAt": 120, "completedAt": "0001-01-01T00:00:00Z"}]
    assert study(json.dumps({"total_count": 2, "jobs": jobs})).stdout == done.stdout
    assert "Jobs with no start count from the beginning: 1." in study("start,end\n,5\n0,9\n").stderr


def test_dates_of_demand_are_not_taken_for_seconds(study):
    assert study("date,time,instances\n2025-01-01,10:00,1\n2025-01-02,11:00,2\n").stdout.startswith("Over 1d1h")
    for date in ("20250101", "45658.5"):
        assert f'the date "{date}" is a bare number' in refusal(study(f"date,instances\n{date},1\n"))
    assert "also a time before 1973" in study("start,end\n0,1735732800\n").stderr


@pytest.mark.parametrize("first, last, is_doubtful", [
    ("45658.5", "45659.25", True), ("45658,5", "45659,25", True), (36526, 54788, True),
    (36525, 45658, False), (45658, 54789, False), (0, 45658, False), (45658, "2025-01-01", False)])
def test_times_that_may_be_a_spreadsheets_days_are_pointed_out(study, replay_files, first, last, is_doubtful):
    for done in (study(f"time;instances\n{first};1\n{last};2\n"), study(f"start;end\n{first};{last}\n"),
                 replay_files(dated(first, last)), replay_files(dated(first, last), "--json")):
        assert done.returncode == 0, done.stderr
        assert ("were read as seconds. If they are a spreadsheet's" in done.stdout + done.stderr) == is_doubtful


def test_day_counts_are_noticed_beside_an_odd_row_and_in_every_file(replay_files):
    files = [dated(45658, 45659, 0), dated(0, 1), dated(45658, 45659, "2025-01-01"), dated(45658)]
    assert "The times in log1 and 2 more were read as seconds" in replay_files(files).stdout


@pytest.mark.parametrize("first, second", [("2025-01-01", "2025-01-02"), (45658, 45659)])
def test_a_part_of_a_day_beside_a_date_is_not_taken_for_seconds_in_silence(study, replay_files, first, second):
    for read, head, rest in ((study, "instances", "1"), (replay_files, "method,url", "GET,/")):
        def with_rows(*rows):
            return read(f"date,time,{head}\n" + "".join(f"{date},{time},{rest}\n" for date, time in rows))

        assert f':3: the time on the date "{second}" is a part of a day' in refusal(
            with_rows((first, 0.75), (second, 0.25)))
        one_day = with_rows((first, 0.25), (first, 0.75))
        assert "were read as seconds" in one_day.stdout + one_day.stderr
        seconds = with_rows((first, 0), (first, 0.5), (first, 60), (second, 86_400.5))
        assert seconds.returncode == 0 and "were read as seconds" not in seconds.stdout + seconds.stderr


@pytest.mark.parametrize("command", ["simulate --max 1", "size --warm-percent 50", "size --compare --warm-percent 50"])
def test_a_studys_page_says_what_was_skipped_or_assumed(tmp_path, command):
    rows = "".join(f"{36_600 + 600 * at},{at % 2}\n" for at in range(30))
    (tmp_path / "demand").write_text(f"time,instances\n{rows}<u>,1\n250000,0\n")
    done = run("pool", *command.split(), "demand", "--skip-bad-rows", "--html", "page.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "page.html").read_text()
    assert "were read as seconds" in page and "Skipped 1 bad row" in page
    assert "<u>" not in page and '"<u>"' in html.unescape(page)


@pytest.mark.parametrize("empty", [HEAD, "[]"])
def test_a_file_without_rows_is_reported_among_several(replay_files, empty):
    assert "1 of the files had no requests. The first is log2: " in replay_files([dated(1), empty]).stdout


def test_messages_name_other_compressions_and_keep_the_names_of_columns(replay_files):
    assert "xz, zstd or bzip2" in refusal(replay_files(lzma.compress(HEAD.encode())))
    assert "starts with NUL bytes" in refusal(replay_files("\0" * 100 + HEAD))
    assert '"@fields.verb"' in refusal(replay_files(json_lines({"@timestamp": 1, "@fields": {"verb": "GET"}})))
