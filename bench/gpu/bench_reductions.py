"""Reductions, softmax and batch norm on the GPU, beside PyTorch."""

from collections.abc import Callable, Iterator

import torch
from client import Graph, Library, Output
from harness import Row, main, milliseconds

# The op, the input's shape and the axis.
REDUCTIONS = [
    ("Mean", (128, 768), 1),
    ("Mean", (8192, 768), 1),
    ("Mean", (1, 49, 2048), 1),
    ("Mean", (64, 49, 2048), 1),
    ("Mean", (1, 12544, 32), 1),
    ("Mean", (64, 12544, 32), 1),
    ("Mean", (64, 784, 240), 1),
    ("Sum", (1 << 20, 64), 0),
    ("Sum", (8192, 3072), 0),
    ("Sum", (1 << 20,), 0),
    ("Sum", (1 << 28,), 0),
    ("Max", (1 << 16, 1000), 1),
    ("ArgMax", (1 << 16, 1000), 1),
]
PEERS: dict[str, Callable[..., torch.Tensor]] = {
    "Mean": torch.mean,
    "Sum": torch.sum,
    "Max": torch.amax,
    "ArgMax": torch.argmax,
}
SOFTMAX_SHAPES = [(12 * 128, 128), (12 * 128 * 64, 128), (1, 1000), (1 << 15, 512), (512, 50257)]
IMAGE_SHAPE = (64, 56, 56, 64)
EPSILON = 1e-4  # the op's default


def label(op: str, x: torch.Tensor) -> str:
    return f"{op} {' × '.join(map(str, x.shape))}"


def compare(graph: Graph, name: str, ours: Output, peer: Callable[[], torch.Tensor], bytes_moved: int) -> Row:
    torch.testing.assert_close(graph.fetch(ours), peer(), rtol=1e-3, atol=1e-3)
    return Row(name, milliseconds(graph.step_into_variable(ours)), milliseconds(peer), bytes_moved)


def reduction_row(library: Library, op: str, x: torch.Tensor, axis: int) -> Row:
    with Graph(library) as graph:
        ours = graph.op(op, graph.variable(x).value, graph.constant(torch.tensor(axis, dtype=torch.int32)))
        return compare(graph, f"{label(op, x)}, axis {axis}", ours, lambda: PEERS[op](x, axis), x.nbytes)


def softmax_row(library: Library, x: torch.Tensor) -> Row:
    with Graph(library) as graph:
        ours = graph.op("Softmax", graph.variable(x).value)
        return compare(graph, label("Softmax", x), ours, lambda: x.softmax(-1), 2 * x.nbytes)


def batch_norm_row(library: Library, x: torch.Tensor, is_training: bool) -> Row:
    scale, offset, mean, variance = vectors = [torch.rand(x.shape[-1]) + 0.5 for _ in range(4)]

    def peer() -> torch.Tensor:
        y = torch.nn.functional.batch_norm(x.movedim(-1, 1), mean, variance, scale, offset, is_training, eps=EPSILON)
        return y.movedim(1, -1)

    with Graph(library) as graph:
        ours = graph.op("FusedBatchNorm", *(graph.variable(t).value for t in (x, *vectors)), is_training=is_training)
        name = label("FusedBatchNorm", x) + (", training" if is_training else "")
        return compare(graph, name, ours, peer, 2 * x.nbytes)


def rows(library: Library) -> Iterator[Row]:
    for op, shape, axis in REDUCTIONS:
        yield reduction_row(library, op, torch.rand(shape), axis)
    for softmax_shape in SOFTMAX_SHAPES:
        yield softmax_row(library, torch.randn(softmax_shape))
    for is_training in (False, True):
        yield batch_norm_row(library, torch.randn(IMAGE_SHAPE), is_training)


if __name__ == "__main__":
    main(rows)
