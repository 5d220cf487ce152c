"""Times exported SavedModels on the GPU, from host memory to host memory. bench/make_models.py writes such folders."""

import argparse
import hashlib
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
from runtimes import Call, Caller, c_library, describe  # noqa: E402

WARM_UP_CALLS = 8  # enough for every turn of a loop to be recorded
THREADS = 4


def durations(call: Call, seconds: float) -> list[float]:
    found: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        call()
        found.append(time.perf_counter() - start)
    return found


def calls_per_second(caller: Caller, callers: int, seconds: float) -> float:
    with ThreadPoolExecutor(callers) as pool:
        for _ in range(2):  # the first round warms up
            rounds = list(pool.map(lambda _: durations(caller(), seconds), range(callers)))
    return sum(len(each) / sum(each) for each in rounds)


def print_profile(call: Call) -> None:
    """Kernels overlap, so each is charged only for the time by which it ends after all that ended earlier."""
    from torch.profiler import ProfilerActivity, profile  # only this needs PyTorch

    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        call()
    events = sorted((e for e in trace.events() if e.device_type.name == "CUDA"), key=lambda e: e.time_range.end)
    charges: dict[str, list[float]] = defaultdict(list)
    now = events[0].time_range.start
    for event in events:
        charges["idle"].append(max(event.time_range.start - now, 0))
        name = event.name.replace("runnel::cuda::", "").replace("(anonymous namespace)::", "").split("(")[0]
        charges[name].append(event.time_range.end - max(event.time_range.start, now))
        now = event.time_range.end
    for name, times in sorted(charges.items(), key=lambda item: -sum(item[1]))[:16]:
        print(f"    {sum(times):9.1f} µs {len(times):5} × {name[:90]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the path of libtensorflow.so.2")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each measurement")
    parser.add_argument("--batches", type=int, nargs="+", default=[0], help="instead of the stored inputs' own")
    parser.add_argument("--callers", type=int, default=0, help="also measure so many threads on one session")
    parser.add_argument("--profile", action="store_true", help="list the kernels of one call, through PyTorch")
    options = parser.parse_args()
    library = options.library.resolve()
    for folder, batch in product(options.models, options.batches):
        caller = c_library(library, describe(library, folder, batch), THREADS)
        call = caller()
        for _ in range(WARM_UP_CALLS):
            results = call()
        digest = hashlib.sha256(b"".join(x.tobytes() for x in results)).hexdigest()[:8]
        seconds = statistics.median(durations(call, options.seconds))
        line = f"{folder}{f', batch {batch}' if batch else ''}: {1e3 * seconds:.3f} ms, digest {digest}"
        if options.callers:
            gain = calls_per_second(caller, options.callers, options.seconds) * seconds
            line += f"; {options.callers} callers make {gain:.2f} times the calls of one"
        print(line, flush=True)
        if options.profile:
            print_profile(call)


if __name__ == "__main__":
    main()
