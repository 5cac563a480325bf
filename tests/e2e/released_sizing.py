"""The traces and flags of released_sizing.jsonl. Run with the path of a released `sluice`, it prints that file."""

import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ANSWERS = Path(__file__).with_suffix(".jsonl")
QUESTIONS = [
    "size --warm-percent 99",
    "size --warm-percent 60 --provision-seconds 47.5 --stop-seconds 200",
    "size --warm-percent 100 --power-state Running",
    "size --warm-percent 90 --power-state Deallocated --compute-price 3 --storage-price 0.5 --network-price 0",
    "simulate --max 30 --min 4",
    "simulate --keep 3 --provision-seconds 20 --start-seconds 90 --resume-seconds 0 --stop-seconds 0",
]


def traces():
    draw = random.Random(7).random
    starts = [int(40_000 * draw()) for _ in range(300)]
    return {
        "wave": ["time,instances", *(f"{90 * at},{int(30 - 25 * math.cos(at / 20))}" for at in range(300))],
        "noise": ["time,instances", *(f"{60 * at},{int(20 + 12 * draw())}" for at in range(200))],
        "bursts": ["time,instances", *(f"{200 * at},{int(70 * draw() ** 6)}" for at in range(40))],
        "dated": ["time,instances", *(f"2025-03-30 {at // 20:02}:{at % 20 // 2 * 6:02},{int(9 * draw())}"
                                      for at in range(200))],
        "jobs": ["start,end", *(f"{start},{start + int(1500 * draw() ** 2)}" for start in starts)],
        "flat": ["time,instances", "0,4", "7200,4"],
    }


def answers_of(sluice, folder):
    """The rows that each question gets for each trace. The first row is at the top level too."""
    for name, lines in traces().items():
        path = Path(folder, name + ".csv")
        path.write_text("\n".join(lines))
        for question in QUESTIONS:
            said = subprocess.run([sluice, "pool", *question.split(), path, "--json"], capture_output=True, check=True)
            top = json.loads(said.stdout)
            rows = top.pop("choices" if question.startswith("size") else "states")
            assert top == rows[0]
            yield {"trace": name, "question": question, "rows": rows}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for answer in answers_of(sys.argv[1], scratch):
            print(json.dumps(answer, separators=(",", ":")))
