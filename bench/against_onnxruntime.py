#!/usr/bin/env python3
"""Times SavedModels on Runnel beside the same networks on ONNX Runtime, and prints a Markdown table.

Convert each network first:

    python -m tf2onnx.convert --saved-model MODEL --opset 17 --output MODEL.onnx

Both get the same random input, with unknown sizes set to 1, and their outputs must agree. Each measurement has a fresh
process, and the two take turns. Needs NumPy and onnxruntime.
"""

import argparse
import ctypes as c
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from c_api import INT, INT64, POINTER, TEXT, CApi, Output, c_array

Array: TypeAlias = Any  # a NumPy array
Loaded: TypeAlias = tuple[Callable[[], object], Array]  # what runs a network, and its output

TF_FLOAT = 1
TOLERANCE = 2e-3  # relative to the largest output
WARM_UP_RUNS = 3
MIN_RUNS = 5


class TensorInfo(c.Structure):
    """RN_TensorInfo."""

    _fields_ = (
        ("key", TEXT),
        ("output", Output),
        ("name", TEXT),
        ("dtype", INT),
        ("num_dims", INT),
        ("dims", c.POINTER(INT64)),
    )


class Signature(c.Structure):
    """RN_Signature."""

    _fields_ = (
        ("name", TEXT),
        ("method_name", TEXT),
        ("inputs", c.POINTER(TensorInfo)),
        ("num_inputs", INT),
        ("outputs", c.POINTER(TensorInfo)),
        ("num_outputs", INT),
    )


def random_input(sizes: list[Any]) -> Array:
    shape = [size if isinstance(size, int) and size >= 0 else 1 for size in sizes]
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def load_on_runnel(library: Path, model: Path, threads: int) -> Loaded:
    api = CApi(library)
    options = api.NewSessionOptions()
    api.shared_object.RN_SetNumThreads(POINTER(options), threads)
    tags = c_array(TEXT, [b"serve"])
    session = api.LoadSessionFromSavedModel(options, None, bytes(model), tags, 1, api.NewGraph(), None, api.status)
    api.check()
    api.shared_object.RN_SessionSignature.restype = c.POINTER(Signature)
    found = api.shared_object.RN_SessionSignature(POINTER(session), b"serving_default", POINTER(api.status))
    api.check()
    signature = found.contents
    feed, fetch = signature.inputs[0], signature.outputs[0]
    if (signature.num_inputs, signature.num_outputs, feed.dtype, fetch.dtype) != (1, 1, TF_FLOAT, TF_FLOAT):
        raise ValueError(f"{model} must have one float input and one float output")

    x = random_input(feed.dims[: feed.num_dims])
    tensor = api.AllocateTensor(TF_FLOAT, c_array(INT64, x.shape), x.ndim, x.nbytes)
    c.memmove(api.TensorData(tensor), x.ctypes.data, x.nbytes)
    feeds, values = c_array(Output, [feed.output]), c_array(POINTER, [tensor])
    fetches, results = c_array(Output, [fetch.output]), c_array(POINTER, [None])

    def step() -> None:
        api.DeleteTensor(results[0])  # null at first
        api.SessionRun(session, None, feeds, values, 1, fetches, results, 1, None, 0, None, api.status)
        api.check()

    step()
    return step, np.frombuffer(c.string_at(api.TensorData(results[0]), api.TensorByteSize(results[0])), np.float32)


def load_on_onnxruntime(model: Path, threads: int) -> Loaded:
    import onnxruntime  # only in the processes that time it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (feed,) = session.get_inputs()
    feeds = {feed.name: random_input(feed.shape)}
    return lambda: session.run(None, feeds), session.run(None, feeds)[0]


def measure(seconds: float, load: Callable[..., Loaded], *arguments: object) -> tuple[float, Array]:
    """The median milliseconds of a run, and its output."""
    step, output = load(*arguments)
    for _ in range(WARM_UP_RUNS):
        step()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < MIN_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times), output.ravel()


def measure_in_new_process(*arguments: Any) -> tuple[float, Array]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(measure, *arguments).result()


def compare(saved_model: Path, onnx: Path, options: argparse.Namespace) -> tuple[float, float]:
    """Runnel's milliseconds, and ONNX Runtime's."""
    ours, theirs = [], []
    for _ in range(options.rounds):
        our_ms, got = measure_in_new_process(
            options.seconds, load_on_runnel, options.library.resolve(), saved_model, options.threads
        )
        their_ms, wanted = measure_in_new_process(options.seconds, load_on_onnxruntime, onnx, options.threads)
        if got.shape != wanted.shape or not np.allclose(got, wanted, 0, TOLERANCE * np.abs(wanted).max()):
            sys.exit(f"{saved_model} and {onnx} give different outputs")
        ours.append(our_ms)
        theirs.append(their_ms)
    return statistics.median(ours), statistics.median(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="the path of Runnel's libtensorflow.so.2")
    parser.add_argument("models", type=Path, nargs="+", metavar="SAVED_MODEL ONNX", help="the two forms of a network")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1.0, help="timed running in each process")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if len(options.models) % 2 != 0:
        parser.error("give a SavedModel folder and an .onnx file for each network")

    print("| Network | Runnel, ms | ONNX Runtime, ms | Speed-up |\n|---|---|---|---|")
    ratios = []
    for saved_model, onnx in zip(options.models[::2], options.models[1::2], strict=True):
        ours, theirs = compare(saved_model, onnx, options)
        ratios.append(theirs / ours)
        print(f"| {onnx.stem} | {ours:.4g} | {theirs:.4g} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
