"""The training workloads, for Runnel and for PyTorch. A step takes its batch from the host and gives the loss."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from client import Graph, Output, Variable
from networks import FLOAT, encoder, ints, scalar
from torch import Tensor
from torch.nn import functional

Step: TypeAlias = Callable[[], Tensor]


def initial_weight(*shape: int) -> Tensor:
    return torch.randn(shape) * torch.Size(shape[:-1]).numel() ** -0.5


def zipf(count: int, limit: int) -> Tensor:
    ranks = torch.multinomial(torch.arange(1, limit + 1, device="cpu") ** -1.1, count, replacement=True)
    return torch.randperm(limit, dtype=torch.int32, device="cpu")[ranks]


def pytorch_step(optimizer: torch.optim.Optimizer, losses_of: Callable[..., Tensor], batch: list[Tensor]) -> Step:
    """Minimises the mean of the losses. They are compiled, and the whole step is one CUDA graph."""
    inputs, compiled = [x.cuda() for x in batch], torch.compile(losses_of, dynamic=False)
    weights = optimizer.param_groups[0]["params"]
    initial = [x.detach().clone() for x in weights]

    def train() -> Tensor:
        optimizer.zero_grad()
        losses = compiled(*inputs)
        losses.mean().backward()
        optimizer.step()
        return losses.detach()

    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for _ in range(3):
            train()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        losses = train()
    for weight, value in zip(weights, initial, strict=True):
        weight.data.copy_(value)

    def step() -> Tensor:
        for on_card, x in zip(inputs, batch, strict=True):
            on_card.copy_(x)
        graph.replay()
        return losses.cpu()

    step.state = optimizer  # type: ignore[attr-defined]  # the graph works in its tensors
    return step


def adam_updates(
    graph: Graph, loss: Output, variables: list[Variable], initial: list[Tensor], rate: float
) -> list[Output]:
    betas = (0.9, 0.999)
    powers = [graph.variable(torch.tensor(beta)) for beta in betas]
    settings = [power.value for power in powers] + [scalar(graph, value) for value in (rate, *betas, 1e-8)]
    updates = []
    gradients = graph.gradients(loss, [variable.value for variable in variables])
    for variable, value, gradient in zip(variables, initial, gradients, strict=True):
        moments = [graph.variable(torch.zeros_like(value)).handle for _ in range(2)]
        updates.append(graph.op("ResourceApplyAdam", variable.handle, *moments, *settings, gradient))
    for power, beta in zip(powers, betas, strict=True):
        updates.append(graph.op("AssignVariableOp", power.handle, graph.op("Mul", power.value, scalar(graph, beta))))
    return updates


class CnnTraining:
    """Three convolutions with pooling, on 64 images of 32 by 32, with Adam."""

    name = "cnn_training"
    rate = 1e-5

    def __init__(self) -> None:
        self.images = torch.randn(64, 32, 32, 3, device="cpu")
        self.labels = torch.randint(10, (64,), device="cpu")
        self.weights = [initial_weight(3, 3, *channels) for channels in ((3, 32), (32, 64), (64, 128))]
        self.weights.append(initial_weight(2048, 10))

    def runnel(self, graph: Graph) -> Step:
        images, labels = graph.op("Placeholder", dtype=FLOAT), graph.op("Placeholder", dtype=torch.int64)
        variables = [graph.variable(value) for value in self.weights]
        x = images
        for kernel in variables[:-1]:
            x = graph.op("Relu", graph.op("Conv2D", x, kernel.value, strides=[1, 1, 1, 1], padding="SAME"))
            x = graph.op("MaxPool", x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="SAME")
        logits = graph.op("MatMul", graph.op("Reshape", x, ints(graph, [64, -1])), variables[-1].value)
        loss = graph.op("Mean", graph.op("SparseSoftmaxCrossEntropyWithLogits", logits, labels), ints(graph, [0]))
        updates = adam_updates(graph, loss, variables, self.weights, self.rate)
        return graph.call([(images, self.images), (labels, self.labels)], loss, updates)

    def pytorch(self) -> Step:
        layout = torch.channels_last
        kernels = [x.permute(3, 2, 0, 1).clone(memory_format=layout).requires_grad_() for x in self.weights[:-1]]
        dense = self.weights[-1].clone().requires_grad_()

        def loss(images: Tensor, labels: Tensor) -> Tensor:
            x = images.permute(0, 3, 1, 2)
            for kernel in kernels:
                x = functional.max_pool2d(functional.conv2d(x, kernel, padding=1).relu(), 3, 2, ceil_mode=True)
            return functional.cross_entropy(x.permute(0, 2, 3, 1).flatten(1) @ dense, labels)

        adam = torch.optim.Adam([*kernels, dense], self.rate, capturable=True, fused=True)
        return pytorch_step(adam, loss, [self.images, self.labels])


class TransformerTraining:
    """Two layers of an encoder learn random targets by gradient descent, in PyTorch's default dtype."""

    name = "transformer_training"
    rate = 0.1

    def __init__(self) -> None:
        self.model, self.ids = encoder(4, words=500, heads=2, depth=2)
        self.targets = torch.randn(*self.ids.shape, 128)

    def runnel(self, graph: Graph) -> Step:
        ids = graph.op("Placeholder", dtype=self.ids.dtype)
        errors = graph.op("SquaredDifference", self.model.add_to(graph, ids), graph.constant(self.targets))
        loss = graph.op("Mean", errors, ints(graph, [0, 1, 2]))
        gradients = graph.gradients(loss, [variable.value for variable in graph.variables])
        updates = [
            graph.op("ResourceApplyGradientDescent", variable.handle, scalar(graph, self.rate), gradient)
            for variable, gradient in zip(graph.variables, gradients, strict=True)
        ]
        return graph.call([(ids, self.ids)], errors, updates)  # their mean would hide most digits

    def pytorch(self) -> Step:
        descent = torch.optim.SGD(self.model.parameters(), self.rate)
        return pytorch_step(descent, lambda ids: (self.model(ids) - self.targets) ** 2, [self.ids])


class GraphNetworkTraining:
    """Two rounds of message passing over 200,000 skewed edges between 20,000 nodes, with gradient descent."""

    name = "graph_network_training"
    rate = 1e-4
    nodes = 20_000

    def __init__(self) -> None:
        self.batch = [torch.randn(self.nodes, 64, device="cpu"), zipf(200_000, self.nodes), zipf(200_000, self.nodes)]
        self.weights = [initial_weight(64, 64) for _ in range(2)]

    def runnel(self, graph: Graph) -> Step:
        feeds = [(graph.op("Placeholder", dtype=value.dtype), value) for value in self.batch]
        x, sources, targets = (feed for feed, _ in feeds)
        variables = [graph.variable(value) for value in self.weights]
        nodes = ints(graph, self.nodes)
        ones = graph.op("Fill", graph.op("Shape", targets), scalar(graph, 1.0))
        counts = graph.op("Reshape", graph.op("UnsortedSegmentSum", ones, targets, nodes), ints(graph, [-1, 1]))
        counts = graph.op("Maximum", counts, scalar(graph, 1.0))
        for variable in variables:
            messages = graph.op("GatherV2", graph.op("MatMul", x, variable.value), sources, ints(graph, 0))
            x = graph.op("Relu", graph.op("RealDiv", graph.op("UnsortedSegmentSum", messages, targets, nodes), counts))
        loss = graph.op("Mean", graph.op("Mul", x, x), ints(graph, [0, 1]))
        gradients = graph.gradients(loss, [variable.value for variable in variables])
        updates = [
            graph.op("ResourceApplyGradientDescent", variable.handle, scalar(graph, self.rate), gradient)
            for variable, gradient in zip(variables, gradients, strict=True)
        ]
        return graph.call(feeds, loss, updates)

    def pytorch(self) -> Step:
        weights = [value.clone().requires_grad_() for value in self.weights]

        def loss(x: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
            counts = x.new_zeros(self.nodes).index_add_(0, targets, x.new_ones(len(targets))).clamp_(min=1)[:, None]
            for value in weights:
                x = (torch.zeros_like(x).index_add_(0, targets, (x @ value).index_select(0, sources)) / counts).relu()
            return (x * x).mean()

        return pytorch_step(torch.optim.SGD(weights, self.rate), loss, self.batch)
