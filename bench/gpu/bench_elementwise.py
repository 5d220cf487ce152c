"""Element-wise ops, updates and random draws on 1 GiB tensors, beside PyTorch. The target is 90% of copy bandwidth."""

from collections.abc import Callable, Iterator

import torch
from client import Graph, Library, Output
from harness import GIB, Row, floor_ms, main, milliseconds

COLUMNS = 1024
Peer = Callable[[], torch.Tensor]


def measured(name: str, ours: Callable[[], object], peer: Callable[[], object], bytes_moved: int) -> Row:
    return Row(name, milliseconds(ours), milliseconds(peer), bytes_moved, floor_ms(bytes_moved) / 0.9)


def layer_norm_tail(graph: Graph, our_x: Output, x: torch.Tensor) -> tuple[Output, Peer]:
    """What Keras computes once it has each row's moments."""
    variance, mean = torch.var_mean(x, dim=1, keepdim=True)
    gamma, beta = torch.randn(2, COLUMNS)
    our_variance, our_mean, our_gamma, our_beta = (graph.variable(t).value for t in (variance, mean, gamma, beta))
    inverse = graph.op("Rsqrt", graph.op("AddV2", our_variance, graph.constant(torch.tensor(1e-3))))
    scale = graph.op("Mul", inverse, our_gamma)
    shift = graph.op("AddV2", graph.op("Mul", graph.op("Neg", our_mean), scale), our_beta)
    ours = graph.op("AddV2", graph.op("Mul", our_x, scale), shift)
    return ours, lambda: torch.addcmul(beta, (x - mean) * (variance + 1e-3).rsqrt(), gamma)


def gelu(graph: Graph, our_x: Output, x: torch.Tensor) -> tuple[Output, Peer]:
    """As TensorFlow writes it."""
    tail = graph.op("Erfc", graph.op("Mul", graph.op("Neg", our_x), graph.constant(torch.tensor(0.5**0.5))))
    ours = graph.op("Mul", graph.op("Mul", graph.constant(torch.tensor(0.5)), our_x), tail)
    return ours, lambda: torch.nn.functional.gelu(x)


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
        if dtype.is_floating_point:
            yield pure("Tanh", graph.op("Tanh", our_x), x.tanh, 2)
            yield pure("Exp", graph.op("Exp", our_x), x.exp, 2)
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
            yield pure("Less", graph.op("Less", our_x, our_y), lambda: x < y, 2.25)
            mask = x < y
            selected = graph.op("SelectV2", graph.variable(mask).value, our_x, our_y)
            yield pure("SelectV2", selected, lambda: x.where(mask, y), 3.25)
            yield pure("Layer norm's tail, fused", *layer_norm_tail(graph, our_x, x), 2)
            yield pure("GELU, fused", *gelu(graph, our_x, x), 2)
            swish = graph.op("Mul", our_x, graph.op("Sigmoid", our_x))
            yield pure("Swish, fused", swish, lambda: torch.nn.functional.silu(x), 2)
        yield update("AssignAddVariableOp", graph.op("AssignAddVariableOp", variable.handle, our_y), lambda: x.add_(y))
        descent = graph.op("ResourceApplyGradientDescent", variable.handle, graph.constant(rate), our_y)
        yield update("ResourceApplyGradientDescent", descent, lambda: x.sub_(y, alpha=0.125))


def adam_row(library: Library) -> Row:
    weights = torch.randn(GIB // 4)
    weights.grad = torch.randn_like(weights)
    peer = torch.optim.Adam([weights], fused=True)
    with Graph(library) as graph:
        slots = [graph.variable(t) for t in (weights, torch.zeros_like(weights), torch.zeros_like(weights))]
        scalars = [graph.constant(torch.tensor(value)) for value in (0.9, 0.999, 1e-3, 0.9, 0.999, 1e-8)]
        grad = graph.variable(weights.grad).value
        step = graph.step(graph.op("ResourceApplyAdam", *(slot.handle for slot in slots), *scalars, grad))
        step()
        peer.step()
        # The two add epsilon at different points, which shows only where a gradient is tiny.
        assert (graph.fetch(slots[0].value) - weights).abs().mean() < 1e-6
        return measured("ResourceApplyAdam, float32", step, peer.step, 7 * GIB)


def random_row(library: Library) -> Row:
    count = GIB // 4
    with Graph(library) as graph:
        ours = graph.op("RandomUniform", graph.constant(torch.tensor([count])), dtype=torch.float32, seed=1)
        assert abs(graph.fetch(ours).mean() - 0.5) < 1e-3
        return measured("RandomUniform, float32", graph.step_into_variable(ours), lambda: torch.rand(count), GIB)


def rows(library: Library) -> Iterator[Row]:
    for dtype in (torch.float32, torch.float16, torch.complex64):
        yield from rows_of(library, dtype)
    yield adam_row(library)
    yield random_row(library)


if __name__ == "__main__":
    main(rows)
