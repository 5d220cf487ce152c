"""Pooling and its gradients on the GPU, beside PyTorch."""

from collections.abc import Iterator
from typing import Any

import torch
from client import Graph, Library, Output
from harness import Row, main, milliseconds

SHAPE = (256, 112, 112, 64)
WINDOW: dict[str, Any] = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
# At this size SAME pads only after the image, which is what ceil_mode does.
PEER_WINDOW: dict[str, Any] = {"kernel_size": 3, "stride": 2, "ceil_mode": True}


def as_nchw(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory as PyTorch's channels-last format."""
    return tensor.permute(0, 3, 1, 2)


def rows(library: Library) -> Iterator[Row]:
    x, seed = torch.randn(SHAPE), torch.randn(SHAPE)
    peer_x = as_nchw(x).requires_grad_()
    peer_max = torch.nn.functional.max_pool2d(peer_x, **PEER_WINDOW)
    peer_average = torch.nn.functional.avg_pool2d(peer_x, **PEER_WINDOW)
    dy = torch.randn(peer_max.permute(0, 2, 3, 1).shape)
    peer_dy = as_nchw(dy).requires_grad_()
    (peer_dx,) = torch.autograd.grad(peer_max, peer_x, peer_dy, create_graph=True)

    with Graph(library) as graph:

        def row(name: str, ours: Output, peer: Any, bytes_moved: int, target_ms: float | None = None) -> Row:
            with torch.no_grad():
                torch.testing.assert_close(as_nchw(graph.fetch(ours)), peer())
                peer_ms = milliseconds(peer)
            return Row(name, milliseconds(graph.step_into_variable(ours)), peer_ms, bytes_moved, target_ms)

        def peer_gradient(y: torch.Tensor, of: torch.Tensor, weights: torch.Tensor) -> Any:
            return lambda: torch.autograd.grad(y, of, weights, retain_graph=True)[0]

        our_x, our_seed, our_dy = (graph.variable(tensor).value for tensor in (x, seed, dy))
        pooled = graph.op("MaxPool", our_x, **WINDOW)
        our_y = graph.variable(graph.fetch(pooled)).value
        one_way, both_ways = x.nbytes + dy.nbytes, 2 * x.nbytes + dy.nbytes

        yield row("MaxPool", pooled, lambda: torch.nn.functional.max_pool2d(peer_x, **PEER_WINDOW), one_way, 0.45)
        first = graph.op("MaxPoolGrad", our_x, our_y, our_dy, **WINDOW)
        yield row("MaxPoolGrad", first, peer_gradient(peer_max, peer_x, peer_dy), both_ways, 0.9)
        second = graph.op("MaxPoolGradGrad", our_x, our_y, our_seed, **WINDOW)
        yield row("MaxPoolGradGrad", second, peer_gradient(peer_dx, peer_dy, as_nchw(seed)), both_ways, 0.9)

        average = graph.op("AvgPool", our_x, **WINDOW)
        yield row("AvgPool", average, lambda: torch.nn.functional.avg_pool2d(peer_x, **PEER_WINDOW), one_way)
        spread = graph.op("AvgPoolGrad", graph.constant(torch.tensor(SHAPE, dtype=torch.int32)), our_dy, **WINDOW)
        yield row("AvgPoolGrad", spread, peer_gradient(peer_average, peer_x, peer_dy), one_way)


if __name__ == "__main__":
    main(rows)
