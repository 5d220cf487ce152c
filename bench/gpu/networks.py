"""The benchmark networks as PyTorch modules, each of which also adds itself to a graph with the same weights.

The architectures, and the ops that stand for each layer, are those of Keras's exported models. Images are NHWC.
Weights and activations have PyTorch's default dtype.
"""

from collections.abc import Callable
from typing import TypeAlias

import torch
from client import Graph, Output
from torch import Tensor, nn
from torch.nn import functional

FLOAT = torch.float32
EPSILON = 1e-3
TOKENS = 128
PATCHES = 14 * 14
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"Relu": functional.relu, "Relu6": functional.relu6}


def ints(graph: Graph, values: int | list[int]) -> Output:
    return graph.constant(torch.tensor(values, dtype=torch.int32))


def scalar(graph: Graph, value: float) -> Output:
    return graph.constant(torch.tensor(value))


def weight(graph: Graph, value: Tensor) -> Output:
    return graph.variable(value.detach().contiguous()).value


class Layer(nn.Module):
    def add_to(self, graph: Graph, x: Output) -> Output:
        raise NotImplementedError


class Chain(Layer):
    def __init__(self, *layers: Layer) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x

    def add_to(self, graph: Graph, x: Output) -> Output:
        for layer in self.layers:
            x = layer.add_to(graph, x)
        return x


class Convolution(Layer):
    """With batch normalisation, and an activation if one is named."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, activation: str = "", depthwise: bool = False
    ) -> None:
        super().__init__()
        groups = inputs if depthwise else 1
        self.convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        nn.init.kaiming_normal_(self.convolution.weight)
        self.norm = nn.BatchNorm2d(outputs, EPSILON)
        nn.init.uniform_(self.norm.weight, 0.5, 1.0)
        nn.init.normal_(self.norm.bias, std=0.1)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.convolution(x))
        return ACTIVATIONS[self.activation](x) if self.activation else x

    def add_to(self, graph: Graph, x: Output) -> Output:
        convolution, norm = self.convolution, self.norm
        depthwise = convolution.groups > 1
        x = graph.op(
            "DepthwiseConv2dNative" if depthwise else "Conv2D",
            x,
            weight(graph, convolution.weight.permute((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))),
            strides=[1, *convolution.stride, 1],
            padding="EXPLICIT",
            explicit_paddings=[0, 0, *[convolution.padding[0]] * 4, 0, 0],
        )
        variance = graph.op("AddV2", weight(graph, norm.running_var), scalar(graph, EPSILON))
        factor = graph.op("Mul", graph.op("Rsqrt", variance), weight(graph, norm.weight))
        shift = graph.op("Sub", weight(graph, norm.bias), graph.op("Mul", weight(graph, norm.running_mean), factor))
        x = graph.op("AddV2", graph.op("Mul", x, factor), shift)
        return graph.op(self.activation, x) if self.activation else x


class Residual(Layer):
    def __init__(self, body: Layer, shortcut: Layer | None = None, activation: str = "") -> None:
        super().__init__()
        self.body, self.shortcut, self.activation = body, shortcut, activation

    def forward(self, x: Tensor) -> Tensor:
        x = (self.shortcut(x) if self.shortcut else x) + self.body(x)
        return ACTIVATIONS[self.activation](x) if self.activation else x

    def add_to(self, graph: Graph, x: Output) -> Output:
        x = graph.op("AddV2", self.shortcut.add_to(graph, x) if self.shortcut else x, self.body.add_to(graph, x))
        return graph.op(self.activation, x) if self.activation else x


class MaxPool(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def add_to(self, graph: Graph, x: Output) -> Output:
        paddings = [0, 0, 1, 1, 1, 1, 0, 0]
        return graph.op(
            "MaxPool", x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="EXPLICIT", explicit_paddings=paddings
        )


class GlobalMean(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def add_to(self, graph: Graph, x: Output) -> Output:
        return graph.op("Mean", x, ints(graph, [1, 2]))


class Dense(Layer):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x)

    def add_to(self, graph: Graph, x: Output) -> Output:
        product = graph.op("BatchMatMulV2", x, weight(graph, self.linear.weight.T))
        return graph.op("BiasAdd", product, weight(graph, self.linear.bias))


class Gelu(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def add_to(self, graph: Graph, x: Output) -> Output:
        share = graph.op("Erfc", graph.op("Mul", graph.op("Neg", x), scalar(graph, 0.5**0.5)))
        return graph.op("Mul", graph.op("Mul", scalar(graph, 0.5), x), share)


class LayerNorm(Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x)

    def add_to(self, graph: Graph, x: Output) -> Output:
        mean = graph.op("Mean", x, ints(graph, [-1]), keep_dims=True)
        variance = graph.op("Mean", graph.op("SquaredDifference", x, mean), ints(graph, [-1]), keep_dims=True)
        spread = graph.op("Rsqrt", graph.op("AddV2", variance, scalar(graph, EPSILON)))
        factor = graph.op("Mul", spread, weight(graph, self.norm.weight))
        shift = graph.op("AddV2", graph.op("Mul", graph.op("Neg", mean), factor), weight(graph, self.norm.bias))
        return graph.op("AddV2", graph.op("Mul", x, factor), shift)


class Attention(Layer):
    def __init__(self, heads: int, depth: int, tokens: int = TOKENS) -> None:
        super().__init__()
        self.heads, self.depth, self.tokens = heads, depth, tokens
        self.inward = nn.ModuleList(nn.Linear(heads * depth, heads * depth) for _ in range(3))
        self.outward = nn.Linear(heads * depth, heads * depth)

    def forward(self, x: Tensor) -> Tensor:
        parts = [linear(x).unflatten(-1, (self.heads, self.depth)).transpose(1, 2) for linear in self.inward]
        return self.outward(functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2))

    def add_to(self, graph: Graph, x: Output) -> Output:
        heads = [self.heads, self.depth]

        def project(linear: nn.Linear) -> Output:
            product = graph.op("BatchMatMulV2", x, weight(graph, linear.weight.T))
            split = graph.op("Reshape", product, ints(graph, [-1, self.tokens, *heads]))
            return graph.op("AddV2", split, weight(graph, linear.bias.view(heads)))

        query, key, value = map(project, self.inward)
        scores = graph.op("Einsum", [query, key], equation="BTNH,BSNH->BNTS")
        shares = graph.op("Softmax", graph.op("Mul", scores, scalar(graph, self.depth**-0.5)))
        mixed = graph.op("Einsum", [shares, value], equation="BNTS,BSNH->BTNH")
        joined = graph.op("Reshape", mixed, ints(graph, [-1, self.tokens, self.heads * self.depth]))
        product = graph.op("BatchMatMulV2", joined, weight(graph, self.outward.weight.T))
        return graph.op("AddV2", product, weight(graph, self.outward.bias))


class Embedding(Layer):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(words, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.table(x)

    def add_to(self, graph: Graph, x: Output) -> Output:
        return graph.op("GatherV2", weight(graph, self.table.weight), x, ints(graph, 0))


class Patches(Layer):
    """A token for each square of 16 pixels, after one for the class, each with its position's vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(3, width, 16, 16, bias=False)
        self.positions = nn.Parameter(torch.randn(PATCHES + 1, width))

    def forward(self, x: Tensor) -> Tensor:
        return functional.pad(self.convolution(x).flatten(2).transpose(1, 2), (0, 0, 1, 0)) + self.positions

    def add_to(self, graph: Graph, x: Output) -> Output:
        kernel = weight(graph, self.convolution.weight.permute(2, 3, 1, 0))
        x = graph.op("Conv2D", x, kernel, strides=[1, 16, 16, 1], padding="EXPLICIT", explicit_paddings=[0] * 8)
        x = graph.op("Reshape", x, ints(graph, [-1, PATCHES, self.convolution.out_channels]))
        x = graph.op("Pad", x, graph.constant(torch.tensor([[0, 0], [1, 0], [0, 0]], dtype=torch.int32)))
        return graph.op("AddV2", x, weight(graph, self.positions))


class FirstToken(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, 0]

    def add_to(self, graph: Graph, x: Output) -> Output:
        return graph.op("GatherV2", x, ints(graph, 0), ints(graph, 1))


Network: TypeAlias = tuple[Layer, Tensor]  # and an input, on the host


def images(batch: int) -> Tensor:
    return torch.randn(batch, 224, 224, 3, device="cpu")


def resnet50(batch: int) -> Network:
    layers: list[Layer] = [Convolution(3, 64, 7, 2, "Relu"), MaxPool()]
    channels = 64
    for width, count, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for index in range(count):
            stride = 1 if index else first_stride
            body = Chain(
                Convolution(channels, width, 1, stride, "Relu"),
                Convolution(width, width, 3, 1, "Relu"),
                Convolution(width, 4 * width, 1),
            )
            layers.append(Residual(body, None if index else Convolution(channels, 4 * width, 1, stride), "Relu"))
            channels = 4 * width
    return Chain(*layers, GlobalMean(), Dense(channels, 1000)), images(batch)


def mobilenet_v2(batch: int) -> Network:
    layers: list[Layer] = [Convolution(3, 32, 3, 2, "Relu6")]
    channels = 32
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
    for expansion, width, count, first_stride in stages:
        for index in range(count):
            wide = channels * expansion
            body = Chain(
                *([Convolution(channels, wide, 1, 1, "Relu6")] if expansion > 1 else []),
                Convolution(wide, wide, 3, 1 if index else first_stride, "Relu6", depthwise=True),
                Convolution(wide, width, 1),
            )
            layers.append(Residual(body) if index else body)
            channels = width
    return Chain(*layers, Convolution(channels, 1280, 1, 1, "Relu6"), GlobalMean(), Dense(1280, 1000)), images(batch)


def feed_forward(width: int) -> Layer:
    return Chain(Dense(width, 4 * width), Gelu(), Dense(4 * width, width))


def encoder(batch: int, words: int = 30522, heads: int = 12, depth: int = 6, head_size: int = 64) -> Network:
    """By default, the shape of BERT-base's layers."""
    width = head_size * heads
    layers: list[Layer] = [Embedding(words, width)]
    for _ in range(depth):
        layers += [Residual(Attention(heads, head_size)), LayerNorm(width)]
        layers += [Residual(feed_forward(width)), LayerNorm(width)]
    return Chain(*layers), torch.randint(words, (batch, TOKENS), dtype=torch.int32, device="cpu")


def minilm(batch: int) -> Network:
    layers, ids = encoder(batch, head_size=32)
    return Chain(layers, FirstToken()), ids


def vit_base(batch: int) -> Network:
    width = 768
    layers: list[Layer] = [Patches(width)]
    for _ in range(12):
        layers.append(Residual(Chain(LayerNorm(width), Attention(12, 64, PATCHES + 1))))
        layers.append(Residual(Chain(LayerNorm(width), feed_forward(width))))
    return Chain(*layers, LayerNorm(width), FirstToken(), Dense(width, 1000)), images(batch)


def runnel_inference(graph: Graph, network: Network) -> Callable[[], Tensor]:
    model, x = network
    feed = graph.op("Placeholder", dtype=x.dtype)
    return graph.call([(feed, x)], model.add_to(graph, feed))


def pytorch_inference(network: Network) -> Callable[[], Tensor]:
    model, x = network
    model.eval().to(memory_format=torch.channels_last)
    forward = torch.compile(model, mode="reduce-overhead", dynamic=False)

    @torch.inference_mode()
    def run() -> Tensor:
        return forward(x.cuda().permute(0, 3, 1, 2) if x.ndim == 4 else x.cuda()).cpu()

    return run
