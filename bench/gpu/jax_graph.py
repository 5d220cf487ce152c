"""Runs the benchmark networks under JAX's jit, by taking the ops that they add to a graph."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import jax
import numpy as np
import torch
from client import Graph
from jax import lax
from jax import numpy as jnp
from networks import Network


def to_numpy(value: torch.Tensor) -> Any:
    if value.dtype == torch.bfloat16:
        return value.float().cpu().numpy().astype(jnp.bfloat16)
    return value.cpu().numpy()


def convolve(x: Any, kernel: Any, strides: list[int], padding: str, explicit_paddings: list[int]) -> Any:
    """For either convolution; the networks' depthwise ones have one filter for each channel."""
    groups = x.shape[-1] // kernel.shape[2]
    pads = np.reshape(explicit_paddings, (4, 2))[1:3].tolist()
    layouts = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, strides[1:3], pads, dimension_numbers=layouts, feature_group_count=groups
    )


def max_pool(x: Any, ksize: list[int], strides: list[int], padding: str, explicit_paddings: list[int]) -> Any:
    return lax.reduce_window(x, -jnp.inf, lax.max, ksize, strides, np.reshape(explicit_paddings, (4, 2)).tolist())


OPS: dict[str, Callable[..., Any]] = {
    "AddV2": jnp.add,
    "BatchMatMulV2": jnp.matmul,
    "BiasAdd": jnp.add,
    "Conv2D": convolve,
    "DepthwiseConv2dNative": lambda x, kernel, **window: convolve(x, kernel.swapaxes(2, 3), **window),
    "Einsum": lambda factors, equation: jnp.einsum(equation, *factors),
    "Erfc": lax.erfc,
    "GatherV2": lambda table, ids, axis: jnp.take(table, ids, int(axis)),
    "MaxPool": max_pool,
    "Mean": lambda x, axes, keep_dims=False: x.mean(tuple(axes), keepdims=keep_dims),
    "Mul": jnp.multiply,
    "Neg": jnp.negative,
    "Pad": jnp.pad,
    "Relu": jax.nn.relu,
    "Relu6": jax.nn.relu6,
    "Reshape": lambda x, shape: x.reshape(tuple(shape)),
    "Rsqrt": lax.rsqrt,
    "Softmax": jax.nn.softmax,
    "SquaredDifference": lambda x, y: jnp.square(x - y),
    "Sub": jnp.subtract,
}


class JaxGraph:
    """As much of Graph as inference needs. Without `weights` it collects them, and with them it reads them in turn."""

    class Variable:
        def __init__(self, value: Any) -> None:
            self.value = value

    def __init__(self, weights: Iterator[Any] | None = None) -> None:
        self.collected: list[Any] = []
        self._weights = weights

    def op(self, kind: str, /, *inputs: Any, **attributes: Any) -> Any:
        return OPS[kind](*inputs, **attributes)

    def constant(self, value: torch.Tensor) -> Any:
        return to_numpy(value)

    def variable(self, initial: torch.Tensor) -> Variable:
        if self._weights:
            return self.Variable(next(self._weights))
        self.collected.append(to_numpy(initial))
        return self.Variable(jnp.zeros_like(self.collected[-1]))


def jax_inference(network: Network) -> Callable[[], Any]:
    """From host memory to host memory, and in float32 without TF32."""
    model, x = network
    batch, collector = to_numpy(x), JaxGraph()
    if torch.get_default_dtype() == torch.float32:
        jax.config.update("jax_default_matmul_precision", "highest")
    jax.eval_shape(lambda x: model.add_to(cast(Graph, collector), x), batch)
    weights = jax.device_put(collector.collected)
    forward = jax.jit(lambda weights, x: model.add_to(cast(Graph, JaxGraph(iter(weights))), x))
    return lambda: np.asarray(forward(weights, batch))
