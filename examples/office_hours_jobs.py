#!/usr/bin/env python3
"""Prints the CI jobs of a made-up office in Berlin, as a file of demand for `sluice pool size`.

Jobs arrive at random: about 180 an hour from 08:00 to 18:00 on weekdays, with a dip at lunch and an hour's slope at
each end, and 3 an hour otherwise. Each day is up to 15% busier or quieter. A job takes 2 to 30 minutes.
"""

import argparse
import random
from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

OFFICE = ZoneInfo("Europe/Berlin")
JOBS_PER_HOUR = {7: 45, 8: 135, 9: 180, 10: 180, 11: 180, 12: 120, 13: 180, 14: 180, 15: 180, 16: 180, 17: 135, 18: 45}
QUIET_JOBS_PER_HOUR = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=8)
    parser.add_argument("--first-day", type=date.fromisoformat, default=date(2026, 1, 5), metavar="YYYY-MM-DD")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    draw = random.Random(arguments.seed).random  # the one method whose numbers are the same in every Python

    print("start,end")
    first = datetime.combine(arguments.first_day, time(), OFFICE).astimezone(timezone.utc)
    mood = 1.0
    for hours in range(arguments.weeks * 7 * 24):
        begins = first + timedelta(hours=hours)
        local = begins.astimezone(OFFICE)
        if local.hour == 0:
            mood = 0.85 + 0.3 * draw()
        rate = JOBS_PER_HOUR.get(local.hour, QUIET_JOBS_PER_HOUR) if local.weekday() < 5 else QUIET_JOBS_PER_HOUR
        for second in range(3600):
            if draw() < mood * rate / 3600:
                start = begins + timedelta(seconds=second)
                end = start + timedelta(seconds=120 + int(1680 * draw() * draw()))
                print(f"{start:%Y-%m-%dT%H:%M:%SZ},{end:%Y-%m-%dT%H:%M:%SZ}")


if __name__ == "__main__":
    main()
