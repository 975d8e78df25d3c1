"""The sizes of a release and its plan, and the peak memory, for a column of many long names.

python benchmarks/many_values.py [FLAGS OF anonopt anonymize]
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, EMPLOYERS = 200_000, 10_000


def main() -> None:
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (EMPLOYERS, 24))
    names = [f"{''.join(own).title()} Holdings" for own in letters]
    table = pd.DataFrame(
        {
            "employer": rng.choice(names, ROWS),
            "age": rng.integers(18, 68, ROWS),
            "sex": rng.choice(["F", "M"], ROWS),
        }
    )
    with tempfile.TemporaryDirectory() as home:
        source, run = Path(home, "staff.csv"), Path(home, "run")
        table.to_csv(source, index=False)
        job = ["--qi", "employer,age,sex", "-k", "10", "--evaluations", "200", "--jobs", "1"]
        command = [sys.executable, "-m", "anonopt", "anonymize", source, *job, *sys.argv[1:]]
        subprocess.run([*command, "--quiet", "--out", run], check=True)
        sizes = {
            "input": source.stat().st_size,
            "release": sum(file.stat().st_size for file in (run / "release").iterdir()),
            "plan": (run / "plan.json").stat().st_size,
            "run folder": sum(file.stat().st_size for file in run.rglob("*")),
            "peak memory": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024,
        }
    for name, size in sizes.items():
        print(f"{name:<12}{size / 1e6:8.1f} MB{size / sizes['input']:8.2f} times the input")


if __name__ == "__main__":
    main()
