"""Loads a SavedModel on each runtime that the benchmarks compare."""

import ctypes as c
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from c_api import INT, INT64, POINTER, TEXT, CApi, Output, c_array

Array: TypeAlias = Any  # a NumPy array
Call: TypeAlias = Callable[[], list[Array]]  # gives the outputs, sorted by their keys
Caller: TypeAlias = Callable[[], Call]  # makes a Call for one thread

CONVERSION_SECONDS = 600
# uint16 stands for bfloat16.
DTYPES = {1: np.float32, 2: np.float64, 3: np.int32, 4: np.uint8, 9: np.int64, 10: np.bool_, 14: np.uint16}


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


@dataclass
class Model:
    """A folder with `saved_model` and `inputs.npz`. The dictionaries give the tensors' names by their keys."""

    folder: Path
    inputs: dict[str, str]
    outputs: dict[str, str]
    batch: int = 0  # if given, the rows of each input are cut or repeated to so many

    def feeds(self) -> dict[str, Array]:
        stored = np.load(self.folder / "inputs.npz")
        return {key: np.resize(x, (self.batch, *x.shape[1:])) if self.batch else x for key, x in stored.items()}


def open_session(api: CApi, folder: Path, threads: int) -> tuple[int, int]:
    options, graph = api.NewSessionOptions(), api.NewGraph()
    # A ConfigProto's intra_op_parallelism_threads, as a varint of two bytes.
    config = bytes([0x10, 0x80 | threads % 128, threads // 128])
    api.SetConfig(options, config, len(config), api.status)
    path, tags = bytes(folder / "saved_model"), c_array(TEXT, [b"serve"])
    session = api.LoadSessionFromSavedModel(options, None, path, tags, 1, graph, None, api.status)
    api.check()
    return session, graph


def describe(runnel: Path, folder: Path, batch: int = 0) -> Model:
    api = CApi(runnel)
    session, _ = open_session(api, folder, 1)
    api.shared_object.RN_SessionSignature.restype = c.POINTER(Signature)
    found = api.shared_object.RN_SessionSignature(POINTER(session), b"serving_default", POINTER(api.status))
    api.check()
    signature = found.contents
    sides = signature.inputs[: signature.num_inputs], signature.outputs[: signature.num_outputs]
    inputs, outputs = (dict(sorted((x.key.decode(), x.name.decode()) for x in side)) for side in sides)
    return Model(folder, inputs, outputs, batch)


def c_library(library: Path, model: Model, threads: int) -> Caller:
    api = CApi(library)
    session, graph = open_session(api, model.folder, threads)

    def ports(names: dict[str, str]) -> Any:
        parts = (name.split(":") for name in names.values())
        return c_array(Output, [Output(api.GraphOperationByName(graph, node.encode()), int(i)) for node, i in parts])

    def to_tensor(x: Array) -> int:
        dtype = next(code for code, kind in DTYPES.items() if x.dtype == kind)
        tensor: int = api.AllocateTensor(dtype, c_array(INT64, x.shape), x.ndim, x.nbytes)
        c.memmove(api.TensorData(tensor), x.tobytes(), x.nbytes)
        return tensor

    feeds, fetches, arrays = ports(model.inputs), ports(model.outputs), model.feeds()
    values = c_array(POINTER, [to_tensor(arrays[key]) for key in model.inputs])

    def caller() -> Call:
        own, results = CApi(library), c_array(POINTER, [None] * len(fetches))

        def call() -> list[Array]:
            for tensor in results:
                own.DeleteTensor(tensor)  # null at first
            own.SessionRun(
                session, None, feeds, values, len(feeds), fetches, results, len(fetches), None, 0, None, own.status
            )
            own.check()
            views = ((c.c_char * own.TensorByteSize(x)).from_address(own.TensorData(x)) for x in results)
            return [np.frombuffer(view, DTYPES[own.TensorType(x)]) for view, x in zip(views, results, strict=True)]

        return call

    return caller


def openvino(model: Model, threads: int) -> Caller:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov  # only in the processes that time it

    core, feeds = ov.Core(), model.feeds()
    network = core.read_model(model.folder / "saved_model")
    network.reshape({key: list(x.shape) for key, x in feeds.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_HYPER_THREADING": True}
    compiled = core.compile_model(network, "CPU", settings)

    def caller() -> Call:
        request = compiled.create_infer_request()
        return lambda: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())

    return caller


def convert_to_onnx(folder: Path) -> None:
    """The converter knows no Erfc, which Keras's GELU uses, so that becomes 1 - Erf."""
    import onnx

    path = folder / "model.onnx"
    arguments = ["--saved-model", str(folder / "saved_model"), "--opset", "17", "--output", str(path)]
    command = [sys.executable, "-m", "tf2onnx.convert", *arguments]
    subprocess.run(command, capture_output=True, check=True, timeout=CONVERSION_SECONDS)
    network = onnx.load(path)
    nodes = network.graph.node
    network.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), np.float32), "unity"))
    for position in reversed(range(len(nodes))):
        if nodes[position].op_type == "Erfc":
            (result,) = nodes[position].output
            nodes[position].op_type, nodes[position].output[0] = "Erf", result + "/erf"
            nodes.insert(position + 1, onnx.helper.make_node("Sub", ["unity", result + "/erf"], [result]))
    onnx.save(network, path)


def onnxruntime(model: Model, threads: int) -> Caller:
    import onnxruntime as ort

    if not (model.folder / "model.onnx").exists():
        convert_to_onnx(model.folder)
    options, feeds = ort.SessionOptions(), model.feeds()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = ort.InferenceSession(model.folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    return lambda: lambda: session.run(list(model.outputs), feeds)
