"""Products and convolutions on the GPU under each RUNNEL_CUDA_MATH, beside PyTorch in the same precision."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import torch
from client import Attribute, Graph, Library
from harness import Row, main, milliseconds

MODES = ("vendor", "tf32", "portable")
# Rows, terms and columns.
MATRICES = ((4096, 4096, 4096), (8192, 768, 3072))
# The portable kernel must reach this share of cuBLAS's rate on the first of those.
PORTABLE_SHARE = 0.7
# Batch, image size, input channels, output channels and window.
LAYERS = ((64, 56, 64, 64, 3), (64, 14, 256, 256, 3), (64, 28, 512, 128, 1))


def compare(
    library: Library,
    op: str,
    inputs: tuple[torch.Tensor, torch.Tensor],
    peer: Callable[[], torch.Tensor],
    portable_share: float | None = None,
    **attributes: Attribute,
) -> Iterator[Row]:
    name = f"{op} {' by '.join('x'.join(map(str, tensor.shape)) for tensor in inputs)}"
    for mode in MODES:
        os.environ["RUNNEL_CUDA_MATH"] = mode
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = mode == "tf32"
        expected, peer_ms = peer(), milliseconds(peer)
        with Graph(library) as graph:
            result = graph.op(op, *(graph.variable(tensor).value for tensor in inputs), **attributes)
            error = torch.dist(graph.fetch(result), expected) / expected.norm()
            if not error < (1e-3 if mode == "tf32" else 1e-5):
                raise AssertionError(f"{name} differs from PyTorch by {error} under {mode}")
            ours_ms = milliseconds(graph.step_into_variable(result))
        target_ms = peer_ms / portable_share if portable_share and mode == "portable" else None
        yield Row(f"{name}, {mode}", ours_ms, peer_ms, sum(tensor.nbytes for tensor in (*inputs, expected)), target_ms)


def convolve(images: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Takes PyTorch's default layouts, and returns a view in ours."""
    return torch.nn.functional.conv2d(images, weights, padding="same").permute(0, 2, 3, 1)


def rows(library: Library) -> Iterator[Row]:
    for index, (height, terms, width) in enumerate(MATRICES):
        a, b = torch.randn(height, terms), torch.randn(terms, width)
        yield from compare(library, "MatMul", (a, b), partial(torch.mm, a, b), PORTABLE_SHARE if index == 0 else None)
    for batch, size, inputs, outputs, window in LAYERS:
        x, w = torch.randn(batch, size, size, inputs), torch.randn(window, window, inputs, outputs)
        peer = partial(convolve, x.permute(0, 3, 1, 2).contiguous(), w.permute(3, 2, 0, 1).contiguous())
        yield from compare(library, "Conv2D", (x, w), peer, strides=[1, 1, 1, 1], padding="SAME")


if __name__ == "__main__":
    main(rows)
