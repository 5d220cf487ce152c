#!/usr/bin/env python3
"""Writes the models of docs/performance.md, each as a folder with `saved_model` and `inputs.npz`.

Needs tensorflow 2.19. The pretrained models also need transformers 4.49 and tf-keras, and download their weights; the
others get seeded random ones.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

PROMPT = "A small stream runs from the spring behind the mill, under the road and down to"
NEW_TOKENS = 32
PERIOD = 1021  # of repeating weights; a prime, so that the rows of a matrix differ
BFLOAT16 = tf.bfloat16.as_numpy_dtype
random = np.random.default_rng


@dataclass
class Recipe:
    call: Callable[..., Any]
    variables: list[Any]
    inputs: dict[str, Any]
    open_axes: int = 1  # how many of each input's first sizes the export leaves open


def noise(*shape: int, contrast: float = 1) -> Any:
    return (contrast * random(1).standard_normal(shape, np.float32)).astype(keras.config.dtype_policy().compute_dtype)


def ids(limit: int, *shape: int) -> Any:
    return random(2).integers(limit, size=shape, dtype=np.int32)


def inference(model: Any, x: Any) -> Recipe:
    return Recipe(lambda x: model(x, training=False), [v.value for v in model.variables], {"x": x})


def image_classifier(name: str, contrast: float) -> Recipe:
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    images = noise(2, 224, 224, 3, contrast=contrast)
    # With the statistics of a real batch, as many activations are zero as in a trained network.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(images, training=True)
    return inference(model, images[:1])


def transformer(words: int, length: int, width: int, depth: int, causal: bool = False, predicts: bool = True) -> Any:
    tokens = keras.Input([length], dtype="int32")
    states = layers.Embedding(words, width)(tokens)
    for _ in range(depth):
        attended = layers.MultiHeadAttention(width // 64, 64)(states, states, use_causal_mask=causal)
        states = layers.LayerNormalization()(states + attended)
        hidden = layers.Dense(4 * width, activation="gelu")(states)
        states = layers.LayerNormalization()(states + layers.Dense(width)(hidden))
    return keras.Model(tokens, layers.Dense(words, dtype="float32")(states) if predicts else states)


def small_encoder(precision: str) -> Recipe:
    is_quantised = precision.startswith("int")
    keras.config.set_dtype_policy("float32" if is_quantised else precision)
    model = transformer(256, 128, 384, 4)
    if is_quantised:
        model.quantize(precision)
    return inference(model, ids(256, 1, 128))


def lstm() -> Recipe:
    return inference(keras.Sequential([keras.Input([100, 64]), layers.LSTM(256), layers.Dense(10)]), noise(1, 100, 64))


def transformer_training() -> Recipe:
    model, adam = transformer(2000, 64, 128, 2, causal=True), keras.optimizers.Adam(global_clipnorm=1.0)
    adam.build(model.trainable_variables)

    def step(text: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(text[:, 1:], model(text[:, :-1])))
        adam.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return Recipe(step, [v.value for v in model.variables + adam.variables], {"text": ids(2000, 16, 65)})


def pretrained(kind: str, name: str) -> Any:
    import tf_keras  # the other models do without these
    import transformers

    tf_keras.mixed_precision.set_global_policy(keras.config.dtype_policy().name)
    return getattr(transformers, kind).from_pretrained(name)


def minilm(batch: int, length: int) -> Recipe:
    model = pretrained("TFAutoModel", "sentence-transformers/all-MiniLM-L6-v2")
    mask = np.arange(length) < np.linspace(length, length // 4, batch)[:, None]

    def embed(tokens: Any, mask: Any) -> Any:
        states = model(tokens, attention_mask=mask).last_hidden_state
        total = tf.reduce_sum(states * tf.cast(mask, states.dtype)[:, :, None], axis=1)
        return tf.math.l2_normalize(total, axis=1)

    return Recipe(embed, model.weights, {"tokens": ids(30000, batch, length), "mask": mask.astype(np.int32)}, 2)


def vit_base() -> Recipe:
    model = pretrained("TFViTForImageClassification", "google/vit-base-patch16-224")
    return Recipe(lambda x: model(x).logits, model.weights, {"x": noise(1, 3, 224, 224)})


def generation(model: Any, x: Any) -> Recipe:
    return Recipe(lambda x: model.generate(x, max_new_tokens=NEW_TOKENS, do_sample=False), model.weights, {"x": x}, 0)


def text_generation(kind: str, name: str, prompt: str) -> Recipe:
    return generation(pretrained(kind, name), np.int32([pretrained("AutoTokenizer", name).encode(prompt)]))


MODELS: dict[str, Callable[[], Recipe]] = {
    "resnet50": partial(image_classifier, "ResNet50", 1),
    "mobilenet_v2": partial(image_classifier, "MobileNetV2", 1),
    "efficientnet_b0": partial(image_classifier, "EfficientNetB0", 100),
    "efficientnet_v2_b0": partial(image_classifier, "EfficientNetV2B0", 50),
    "convnext_tiny": partial(image_classifier, "ConvNeXtTiny", 50),
    "lstm": lstm,
    "encoder": lambda: inference(transformer(30522, 128, 768, 6, predicts=False), ids(30522, 1, 128)),
    "encoder_float32": partial(small_encoder, "float32"),
    "encoder_bfloat16": partial(small_encoder, "mixed_bfloat16"),
    "encoder_float16": partial(small_encoder, "mixed_float16"),
    "encoder_int8": partial(small_encoder, "int8"),
    "encoder_int4": partial(small_encoder, "int4"),
    "transformer_training": transformer_training,
    "minilm_1x16": partial(minilm, 1, 16),
    "minilm_16x128": partial(minilm, 16, 128),
    "vit_base": vit_base,
    "distilgpt2_generate": partial(text_generation, "TFAutoModelForCausalLM", "distilbert/distilgpt2", PROMPT),
    "t5_small_generate": partial(
        text_generation,
        "TFAutoModelForSeq2SeqLM",
        "google-t5/t5-small",
        f"translate English to German: {PROMPT} the sea.",
    ),
    "whisper_tiny": lambda: generation(
        pretrained("TFWhisperForConditionalGeneration", "openai/whisper-tiny"), noise(1, 80, 3000)
    ),
}


def repeat_weights(recipe: Recipe) -> None:
    for variable in recipe.variables:
        weights = np.asarray(variable.numpy())
        variable.assign(np.resize(weights.flat[:PERIOD], weights.shape))


def write(recipe: Recipe, folder: Path) -> None:
    specs = [
        tf.TensorSpec([None] * recipe.open_axes + list(x.shape[recipe.open_axes :]), x.dtype, key)
        for key, x in recipe.inputs.items()
    ]
    module = tf.Module()
    module.weights = recipe.variables
    serve = tf.function(lambda *inputs: {"y": recipe.call(*inputs)}, input_signature=specs)
    tf.saved_model.save(module, str(folder / "saved_model"), serve)
    # NumPy's files have no bfloat16.
    stored = {key: x.view(np.uint16) if x.dtype == BFLOAT16 else x for key, x in recipe.inputs.items()}
    np.savez(folder / "inputs.npz", **stored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--bfloat16", action="store_true", help="mixed precision, for the GPU; images too are bfloat16")
    parser.add_argument("--repeating", action="store_true", help="weights that compress well, for moving the models")
    options = parser.parse_args()
    for name in options.only:
        keras.utils.set_random_seed(0)
        keras.config.set_dtype_policy("mixed_bfloat16" if options.bfloat16 else "float32")
        recipe = MODELS[name]()
        if options.repeating:
            repeat_weights(recipe)
        write(recipe, options.folder / name)


if __name__ == "__main__":
    main()
