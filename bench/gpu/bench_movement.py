"""Transposes, joins, padding and resizing on the GPU, beside PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from client import Graph, Library
from harness import Row, main, milliseconds
from torch.nn import functional


def measure(
    library: Library,
    name: str,
    op: str,
    inputs: list[torch.Tensor],
    argument: Any,
    peer: Callable[[], torch.Tensor],
    **attrs: Any,
) -> Row:
    """Times an op that takes some tensors and then one integer argument."""
    with Graph(library) as graph:
        values = [graph.variable(tensor).value for tensor in inputs]
        constant = graph.constant(torch.tensor(argument, dtype=torch.int32))
        ours = graph.op(op, values if op == "ConcatV2" else values[0], constant, **attrs)
        expected = peer()
        torch.testing.assert_close(graph.fetch(ours), expected, rtol=1e-3, atol=1e-3)
        bytes_moved = sum(tensor.nbytes for tensor in inputs) + expected.nbytes
        return Row(name, milliseconds(graph.step_into_variable(ours)), milliseconds(peer), bytes_moved)


def transpose(library: Library, name: str, x: torch.Tensor, order: list[int]) -> Row:
    return measure(library, f"Transpose, {name}", "Transpose", [x], order, lambda: x.permute(order).contiguous())


def concat(library: Library, name: str, parts: list[torch.Tensor]) -> Row:
    return measure(library, f"ConcatV2, {name}", "ConcatV2", parts, -1, lambda: torch.cat(parts, -1))


def pad(library: Library, name: str, x: torch.Tensor) -> Row:
    paddings = [[0, 0], [3, 3], [3, 3], [0, 0]]
    return measure(library, f"Pad, {name}", "Pad", [x], paddings, lambda: functional.pad(x, (0, 0, 3, 3, 3, 3)))


def resize(library: Library, name: str, x: torch.Tensor, size: list[int]) -> Row:
    def peer() -> torch.Tensor:
        return functional.interpolate(x.permute(0, 3, 1, 2), size, mode="bilinear").permute(0, 2, 3, 1)

    return measure(library, f"ResizeBilinear, {name}", "ResizeBilinear", [x], size, peer, half_pixel_centers=True)


def rows(library: Library) -> Iterator[Row]:
    yield transpose(library, "8192 x 8192", torch.randn(8192, 8192), [1, 0])
    heads = torch.randn(128, 512, 16, 64)
    yield transpose(library, "attention heads", heads, [0, 2, 1, 3])
    yield transpose(library, "attention keys", heads, [0, 2, 3, 1])
    yield concat(library, "4 x 64 channels", [torch.randn(64, 56, 56, 64) for _ in range(4)])
    yield pad(library, "64 channels", torch.randn(64, 112, 112, 64))
    yield pad(library, "3 channels", torch.randn(256, 224, 224, 3))
    yield resize(library, "64 channels, doubled", torch.randn(32, 112, 112, 64), [224, 224])
    yield resize(library, "3 channels, 256 to 224", torch.randn(256, 256, 256, 3), [224, 224])


if __name__ == "__main__":
    main(rows)
