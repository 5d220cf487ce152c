"""Times whole networks beside compiled PyTorch and JAX, from host memory to host memory.

Inference is in bfloat16, and in float32 without TF32. PyTorch runs torch.compile with CUDA graphs, and cuDNN's timed
choice of algorithms. Compiling takes minutes, so each row has a process. They compile together, and are timed in turn.
"""

import argparse
import multiprocessing
import os
import re
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from client import Graph, Library
from harness import milliseconds
from jax_graph import jax_inference
from networks import Network, encoder, minilm, mobilenet_v2, pytorch_inference, resnet50, runnel_inference, vit_base
from training import CnnTraining, GraphNetworkTraining, TransformerTraining

NETWORKS: list[Callable[[int], Network]] = [resnet50, mobilenet_v2, encoder, minilm, vit_base]
TRAININGS = [CnnTraining, GraphNetworkTraining, TransformerTraining]
LEAST_RATIO = 0.9
MEAN_RATIO = 1.5


@dataclass(frozen=True)
class Work:
    make: Any
    dtype: torch.dtype = torch.float32
    batch: int = 0  # none for training

    @property
    def name(self) -> str:
        if not self.batch:
            return str(self.make.name)
        return f"{self.make.__name__}, batch {self.batch}, {str(self.dtype).removeprefix('torch.')}"


def prepare(work: Work, graph: Graph) -> list[Callable[[], Any]]:
    """Runnel's step, and then the peers'. Each has been called, and agrees with the first."""
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_default_dtype(work.dtype)
    with torch.device("cuda"):
        made = work.make(work.batch) if work.batch else work.make()
    if work.batch:
        steps = [runnel_inference(graph, made), pytorch_inference(made), jax_inference(made)]
    else:
        steps = [made.runnel(graph), made.pytorch()]
    ours, *others = (
        x.float() if isinstance(x, torch.Tensor) else torch.tensor(x.astype("f4")) for x in (s() for s in steps)
    )
    for theirs in others:
        error = float((ours - theirs).norm() / theirs.norm())
        if not error < (1e-1 if work.dtype == torch.bfloat16 else 1e-2):
            raise AssertionError(f"the results differ by {error:.1e} of their norm")
    for step in steps * 4:
        step()
    return steps


def measure(library: Path, work: Work, all_here: Any, turn: Any) -> list[float] | str:
    """The times, or what went wrong."""
    with Graph(Library(library), "") as graph:
        steps, failure = [], ""
        try:
            steps = prepare(work, graph)
        except Exception as error:  # the other rows must not wait for this one for ever
            failure = repr(error)
        all_here.wait()
        try:
            with turn:
                return failure or [milliseconds(step) for step in steps]
        finally:
            all_here.wait()  # closing a session would disturb the others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="the path of libtensorflow.so.2")
    parser.add_argument("-k", default="", help="only rows whose name matches this regular expression")
    parser.add_argument("--together", type=int, default=12, help="rows that compile at once, in about 4 GB each")
    arguments = parser.parse_args()
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    dtypes = (torch.bfloat16, torch.float32)
    works = [Work(make, dtype, batch) for make in NETWORKS for dtype in dtypes for batch in (1, 64)]
    works = [work for work in works + [Work(kind) for kind in TRAININGS] if re.search(arguments.k, work.name)]

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Work | Runnel, ms | PyTorch, ms | JAX, ms | Times the faster |\n" + "|---" * 5 + "|")
    ratios: list[float] = []
    failures = []
    context = multiprocessing.get_context("spawn")
    for first in range(0, len(works), arguments.together):
        group = works[first : first + arguments.together]
        with context.Manager() as manager, ProcessPoolExecutor(len(group), context) as pool:
            shared = manager.Barrier(len(group)), manager.Lock()
            futures = [pool.submit(measure, arguments.library.resolve(), work, *shared) for work in group]
            for work, future in zip(group, futures, strict=True):
                if isinstance(times := future.result(), str):
                    failures.append(f"{work.name}: {times}")
                    continue
                ours, *theirs = times
                ratio = min(theirs) / ours
                ratios += [ratio] if work.batch else []
                cells = [f"{ms:.3f}" for ms in (ours, *theirs)] + ([] if work.batch else [""])
                verdict = "" if ratio >= (LEAST_RATIO if work.batch else 1) else " MISSED"
                print(f"| {work.name} | {' | '.join(cells)} | {ratio:.2f} |{verdict}", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nInference: {mean:.2f} times in the geometric mean{'' if mean >= MEAN_RATIO else ' MISSED'}")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
