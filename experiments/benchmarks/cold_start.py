"""One sentence from the command line, beside the time to import torch.

Run with: python -m experiments.benchmarks.cold_start
"""

import statistics
import subprocess
import sys
import time

from experiments.recording import record

ROUNDS = 7
COMMANDS = {
    "import torch": ["-c", "import torch"],
    "translate": ["-m", "transformer_lab", "translate", "--device=cpu"],
}


def main() -> None:
    started = time.time()
    seconds: dict[str, list[float]] = {name: [] for name in COMMANDS}
    for name in [*COMMANDS] * ROUNDS:
        before = time.perf_counter()
        subprocess.run(
            [sys.executable, *COMMANDS[name]],
            input=b"Good morning! Where is the train station?\n",
            stdout=subprocess.DEVNULL,
            check=True,
        )
        seconds[name].append(time.perf_counter() - before)
    results = {k: round(statistics.median(v), 2) for k, v in seconds.items()}
    print(results)
    record("cold_start", results, started, [])


if __name__ == "__main__":
    main()
