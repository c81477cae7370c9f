"""Whether the list rate varies between starts of a server, or with the machine's other tenants.

Before each measurement, it times random reads from an array that fits only in the L3 cache.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from deepcf_client import Client

from benchmarks.installation import copy_of
from benchmarks.load import saturate
from benchmarks.serving import USERS, lists

STARTS, MEASUREMENTS = 5, 8
ARRAY = np.ones(2**22, np.float32)
PLACES = np.random.default_rng(0).integers(0, len(ARRAY), 2**20)


def read_milliseconds() -> float:
    started = time.perf_counter()
    for _ in range(40):
        ARRAY.take(PLACES)
    return 25 * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that of benchmarks.serving")
    calls = lists("/users/{}/recommendations")
    rates, reads = np.empty((2, STARTS, MEASUREMENTS))
    with copy_of(parser.parse_args().folder) as installation:
        for start in range(STARTS):
            with installation.serve() as server:
                with Client(f"http://127.0.0.1:{server.port}") as client:
                    client.recommend_many(map(str, range(1, USERS + 1)))
                for at in range(MEASUREMENTS):
                    reads[start, at] = read_milliseconds()
                    rates[start, at] = saturate(server.port, calls, 16, 1).rate
            print("Lists a second:", *rates[start].round(), flush=True)
    within, between = rates.std(1, ddof=1).mean(), rates.mean(1).std(ddof=1)
    print(f"Standard deviation: {within:.0f} within a start, and {between:.0f} between their means")
    correlation = np.corrcoef(rates.ravel(), reads.ravel())[0, 1]
    print(
        f"Reads: {reads.min():.1f} to {reads.max():.1f} ms, with a correlation of {correlation:.2f}"
    )


if __name__ == "__main__":
    main()
