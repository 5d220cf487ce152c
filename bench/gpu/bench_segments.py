"""Sorted and unsorted segment sums on the GPU, beside PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from client import Graph, Library
from harness import Row, main, milliseconds

KI, MI = 1 << 10, 1 << 20
ZIPF_EXPONENT = 1.1


@dataclass(frozen=True)
class Shape:
    rows: int
    width: int
    segments: int
    is_skewed: bool
    unsorted_target_ms: float
    floor_ms: float  # on an H100; the sorted targets are multiples of it

    @property
    def sorted_target_ms(self) -> float:
        return self.floor_ms * (2 if self.width == 1 else 1.3)

    def __str__(self) -> str:
        skew = ", skewed" if self.is_skewed else ""
        return f"{abbreviated(self.rows)} x {self.width} to {abbreviated(self.segments)}{skew}"


SHAPES = [
    Shape(4 * MI, 128, 256 * KI, False, 1.05, 0.77),
    Shape(4 * MI, 128, 256 * KI, True, 1.2, 0.77),
    Shape(16 * MI, 16, MI, False, 1.25, 0.40),
    Shape(16 * MI, 16, MI, True, 1.5, 0.40),
    Shape(MI, 1024, 50_257, True, 1.9, 1.51),
    Shape(64 * MI, 1, KI, False, 2.0, 0.18),
    Shape(64 * MI, 1, MI, False, 3.0, 0.18),
]


def abbreviated(count: int) -> str:
    if count % MI == 0:
        return f"{count // MI} Mi"
    return f"{count // KI} Ki" if count % KI == 0 else f"{count:,}"


def random_ids(shape: Shape) -> torch.Tensor:
    if not shape.is_skewed:
        return torch.randint(shape.segments, (shape.rows,), dtype=torch.int32)
    cumulative = (torch.arange(1, shape.segments + 1, dtype=torch.float64) ** -ZIPF_EXPONENT).cumsum(0)
    ranks = torch.searchsorted(cumulative, torch.rand(shape.rows, dtype=torch.float64) * cumulative[-1])
    return torch.randperm(shape.segments, dtype=torch.int32)[ranks]


def rows_for(library: Library, shape: Shape) -> Iterator[Row]:
    data = torch.randn(shape.rows, shape.width)
    ids = random_ids(shape)
    sorted_ids = ids.sort().values
    lengths = torch.bincount(sorted_ids)  # PyTorch takes these instead of ids, and is not timed for making them
    bytes_moved = data.nbytes + ids.nbytes + shape.segments * shape.width * data.element_size()

    def atomic_sum() -> torch.Tensor:
        return torch.zeros(shape.segments, shape.width).index_add_(0, ids, data)

    def sorted_sum() -> torch.Tensor:
        return torch.segment_reduce(data, "sum", lengths=lengths, unsafe=True)

    with Graph(library) as graph:
        our_data = graph.variable(data).value

        def row(op: str, own_ids: torch.Tensor, peer: Callable[[], torch.Tensor], target_ms: float) -> Row:
            count = [graph.constant(torch.tensor(shape.segments, dtype=torch.int32))] if own_ids is ids else []
            ours = graph.op(op, our_data, graph.variable(own_ids).value, *count)
            result = graph.fetch(ours).double()
            exact = torch.zeros_like(result).index_add_(0, own_ids, data.double())
            torch.testing.assert_close(result, exact, rtol=1e-5, atol=1e-2)
            our_ms = milliseconds(graph.step_into_variable(ours))
            return Row(f"{op} {shape}", our_ms, milliseconds(peer), bytes_moved, target_ms)

        yield row("UnsortedSegmentSum", ids, atomic_sum, shape.unsorted_target_ms)
        yield row("SegmentSum", sorted_ids, sorted_sum, shape.sorted_target_ms)


def message_passing_rows(library: Library) -> Iterator[Row]:
    """The two sums in a layer of a graph network: of the rows that its edges gather, and of ones."""
    shape = Shape(200_000, 64, 20_000, True, 0, 0)
    nodes, ones = torch.randn(shape.segments, shape.width), torch.ones(shape.rows)
    sources, targets = random_ids(shape), random_ids(shape)

    def messages() -> torch.Tensor:
        return torch.zeros_like(nodes).index_add_(0, targets, nodes.index_select(0, sources))

    def degrees() -> torch.Tensor:
        return torch.zeros(shape.segments).index_add_(0, targets, ones)

    with Graph(library) as graph:
        our_nodes, our_ones, our_sources, our_targets = (
            graph.variable(tensor).value for tensor in (nodes, ones, sources, targets)
        )
        axis, count = (graph.constant(torch.tensor(n, dtype=torch.int32)) for n in (0, shape.segments))
        gathered = graph.op("GatherV2", our_nodes, our_sources, axis)
        for name, data, peer, bytes_moved in (
            (f"GatherV2 and UnsortedSegmentSum {shape}", gathered, messages, 2 * (nodes.nbytes + targets.nbytes)),
            (f"UnsortedSegmentSum of {shape.rows:,} ones", our_ones, degrees, 2 * targets.nbytes),
        ):
            ours = graph.op("UnsortedSegmentSum", data, our_targets, count)
            torch.testing.assert_close(graph.fetch(ours), peer(), rtol=1e-2, atol=0.5)
            yield Row(name, milliseconds(graph.step_into_variable(ours)), milliseconds(peer), bytes_moved)


def rows(library: Library) -> Iterator[Row]:
    yield from message_passing_rows(library)
    for shape in SHAPES:
        yield from rows_for(library, shape)


if __name__ == "__main__":
    main(rows)
