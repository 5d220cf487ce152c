"""Checks that whole training runs, and ResNet-50, repeat on the GPU, and have the CPU's bits with portable products."""

import argparse
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from client import CPU, Graph, Library
from networks import resnet50, runnel_inference
from training import CnnTraining, GraphNetworkTraining, Step

RUNS = 10


def digest(library: Library, device: str, start: Callable[[Graph], Step], steps: int) -> str:
    """Of every step's result, in a fresh session."""
    state = hashlib.sha256()
    with Graph(library, device) as graph:
        step = start(graph)
        for _ in range(steps):
            state.update(step().numpy().tobytes())
    return state.hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the path of libtensorflow.so.2")
    library = Library(parser.parse_args().library.resolve())
    torch.manual_seed(0)
    network = resnet50(1)
    workloads: list[tuple[str, Callable[[Graph], Step], int]] = [
        (CnnTraining.name, CnnTraining().runnel, 100),
        (GraphNetworkTraining.name, GraphNetworkTraining().runnel, 100),
        ("resnet50", lambda graph: runnel_inference(graph, network), 5),
    ]
    with Graph(library) as graph:  # without a card, everything below would run on the CPU, and agree
        graph.fetch(graph.op("Neg", graph.variable(torch.ones(1)).value))
    all_hold = True
    for name, start, steps in workloads:
        on_cpu = digest(library, CPU, start, steps)
        print(f"{name}, {steps} steps, CPU: {on_cpu}")
        for mode in ("vendor", "tf32", "portable"):
            os.environ["RUNNEL_CUDA_MATH"] = mode
            found = {digest(library, "", start, steps) for _ in range(RUNS)}
            holds = found == {on_cpu} if mode == "portable" else len(found) == 1
            print(f"  {mode}, {RUNS} runs: {' '.join(sorted(found))}{'' if holds else ' FAILED'}", flush=True)
            all_hold &= holds
    sys.exit(int(not all_hold))


if __name__ == "__main__":
    main()
