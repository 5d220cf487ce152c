"""Times Runnel beside PyTorch on one card, and prints a Markdown table.

A benchmark is a file named bench_<topic>.py that passes `main` a function which yields rows:

    def rows(library: Library) -> Iterator[Row]:
        x = torch.randn(1 << 28)
        with Graph(library) as graph:
            y = graph.op("Neg", graph.variable(x).value)
            torch.testing.assert_close(graph.fetch(y), -x)
            yield Row("Neg", milliseconds(graph.step_into_variable(y)), milliseconds(x.neg), 2 * x.nbytes)
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from client import Library

GIB = 1 << 30
BATCHES = 5
BATCH_SECONDS = 0.02


@dataclass(frozen=True)
class Row:
    name: str
    runnel_ms: float
    pytorch_ms: float | None
    bytes_moved: int  # each input read once, and each output written once
    target_ms: float | None = None

    @property
    def misses_target(self) -> bool:
        return self.target_ms is not None and self.runnel_ms > self.target_ms


def _seconds_each(step: Callable[[], object], count: int) -> float:
    # This waits for every stream on the card, Runnel's too.
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def milliseconds(step: Callable[[], object]) -> float:
    """The wall-clock time of one call: the median of several batches of calls, made back to back after a warm-up."""
    _seconds_each(step, 2)
    count = max(1, round(BATCH_SECONDS / _seconds_each(step, 1)))
    return 1e3 * statistics.median(_seconds_each(step, count) for _ in range(BATCHES))


@cache
def copy_bytes_per_ms() -> float:
    """The card's copy bandwidth, counting bytes read and bytes written."""
    source = torch.randn(GIB // 4)
    target = torch.empty_like(source)
    return 2 * GIB / milliseconds(lambda: target.copy_(source))


def floor_ms(bytes_moved: int) -> float:
    return bytes_moved / copy_bytes_per_ms()


def _format(row: Row) -> str:
    times = [row.runnel_ms, row.pytorch_ms, floor_ms(row.bytes_moved), row.target_ms]
    cells = [row.name, *("" if ms is None else f"{ms:.3f}" for ms in times)]
    cells.append(f"{floor_ms(row.bytes_moved) / row.runnel_ms:.0%}")
    return f"| {' | '.join(cells)} |{' MISSED' if row.misses_target else ''}"


def main(rows: Callable[[Library], Iterable[Row]]) -> None:
    """Exits with status 1 if --strict is given and a row misses its target."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("library", type=Path, help="the path of libtensorflow.so.2")
    parser.add_argument("--strict", action="store_true", help="fail if a target is missed; they are set for an H100")
    arguments = parser.parse_args()
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    library = Library(arguments.library.resolve())

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, copy {copy_bytes_per_ms() / 1e6:.0f} GB/s\n")
    print("| Work | Runnel, ms | PyTorch, ms | Floor, ms | Target, ms | Of copy bandwidth |\n|---|---|---|---|---|---|")
    missed = False
    for row in rows(library):
        print(_format(row), flush=True)
        missed |= row.misses_target
    sys.exit(int(arguments.strict and missed))
