"""Element-wise ops and variable updates on 1 GiB tensors, beside PyTorch. The target is 90% of copy bandwidth."""

from collections.abc import Callable, Iterator

import torch
from client import Graph, Library, Output
from harness import GIB, Row, floor_ms, main, milliseconds

COLUMNS = 1024
Peer = Callable[[], torch.Tensor]


def measured(name: str, ours: Callable[[], object], peer: Peer, bytes_moved: int) -> Row:
    return Row(name, milliseconds(ours), milliseconds(peer), bytes_moved, floor_ms(bytes_moved) / 0.9)


def rows_of(library: Library, dtype: torch.dtype) -> Iterator[Row]:
    x, y = (torch.randn(GIB // dtype.itemsize // COLUMNS, COLUMNS, dtype=dtype) for _ in range(2))
    rate = torch.tensor(0.125, dtype=dtype)
    label = str(dtype).removeprefix("torch.")
    with Graph(library) as graph:
        variable = graph.variable(x)
        our_x, our_y = variable.value, graph.variable(y).value
        last_rows = graph.constant(torch.arange(len(x) - 64, len(x)))

        def check(ours: Output, expected: torch.Tensor) -> None:
            torch.testing.assert_close(graph.fetch(graph.op("Gather", ours, last_rows)), expected[-64:])

        def pure(name: str, ours: Output, peer: Peer, gib_moved: float) -> Row:
            check(ours, peer())
            return measured(f"{name}, {label}", graph.step_into_variable(ours), peer, int(gib_moved * GIB))

        def update(name: str, ours: Output, peer: Peer) -> Row:
            x[-64:] = graph.fetch(graph.op("Gather", our_x, last_rows))  # timing repeats an update unevenly
            graph.step(ours)()
            check(our_x, peer())
            return measured(f"{name}, {label}", graph.step(ours), peer, 3 * GIB)

        yield pure("AddV2", graph.op("AddV2", our_x, our_y), lambda: x + y, 3)
        yield pure("Mul by a scalar", graph.op("Mul", our_x, graph.constant(rate)), lambda: x * rate, 2)
        yield pure("Sub of a row", graph.op("Sub", our_x, graph.variable(y[0]).value), lambda: x - y[0], 2)
        if dtype.is_complex:
            yield pure("RealDiv", graph.op("RealDiv", our_x, our_y), lambda: x / y, 3)
            yield pure("Conj", graph.op("Conj", our_x), x.conj_physical, 2)
        if dtype == torch.float32:
            column = y[:, :1].contiguous()
            yield pure("Mul by a column", graph.op("Mul", our_x, graph.variable(column).value), lambda: x * column, 2)
            yield pure("RealDiv", graph.op("RealDiv", our_x, our_y), lambda: x / y, 3)
            yield pure("Maximum", graph.op("Maximum", our_x, our_y), lambda: x.maximum(y), 3)
            yield pure("AddN of two", graph.op("AddN", [our_x, our_y]), lambda: x + y, 3)
            magnitudes = x.abs()
            yield pure("Sqrt", graph.op("Sqrt", graph.variable(magnitudes).value), magnitudes.sqrt, 2)
            yield pure("Neg", graph.op("Neg", our_x), x.neg, 2)
            yield pure("Cast to float16", graph.op("Cast", our_x, DstT=torch.float16), x.half, 1.5)
            yield pure("OnesLike", graph.op("OnesLike", our_x), lambda: torch.ones_like(x), 1)
        yield update("AssignAddVariableOp", graph.op("AssignAddVariableOp", variable.handle, our_y), lambda: x.add_(y))
        descent = graph.op("ResourceApplyGradientDescent", variable.handle, graph.constant(rate), our_y)
        yield update("ResourceApplyGradientDescent", descent, lambda: x.sub_(y, alpha=0.125))


def rows(library: Library) -> Iterator[Row]:
    for dtype in (torch.float32, torch.float16, torch.complex64):
        yield from rows_of(library, dtype)


if __name__ == "__main__":
    main(rows)
