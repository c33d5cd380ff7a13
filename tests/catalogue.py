"""Every public Keras layer and loss, each in a small model, for the sweeps."""

import inspect
import random

import keras
import numpy as np
import pytest
from keras import layers as L
from keras import losses
from small import normal

EXAMPLES = 3
VECTOR, SEQUENCE, IMAGE, VOLUME = (4,), (4, 2), (4, 4, 3), (4, 4, 4, 1)
BY_RANK = {1: SEQUENCE, 2: IMAGE, 3: VOLUME}
UNIT = {"value_range": (-1, 1)}


def public(module, base):
    """Classes by their own names, so without aliases."""
    members = inspect.getmembers(module, inspect.isclass)
    return {kind.__name__: kind for _, kind in members if issubclass(kind, base)}


def partly_quick(names, quick):
    """Mark all but a seeded sample for `make sweep` alone."""
    chosen = random.Random(0).sample(sorted(names), quick)
    return [it if it in chosen else pytest.param(it, marks=pytest.mark.sweep) for it in names]


def on(shape, *args, **kwargs):
    return shape, lambda kind: kind(*args, **kwargs)


def on_two(shape, *args, **kwargs):
    return shape, lambda kind: lambda h: kind(*args, **kwargs)([h, L.Dense(shape[-1])(h)])


def attending(*args):
    return SEQUENCE, lambda kind: lambda h: kind(*args)(h, h, use_causal_mask=True)


def in_rnn(cell):
    return SEQUENCE, lambda kind: L.RNN(cell(kind))


def each(names, case):
    return dict.fromkeys(names.split(), case)


def for_ranks(template, case):
    return {template.format(rank): case(shape, rank) for rank, shape in BY_RANK.items()}


# Layers of real inputs. Each sits between two Dense layers, so derivatives pass through it.
CASES = {
    **each("ELU Flatten Identity LeakyReLU PReLU ReLU Softmax UnitNormalization", on(VECTOR)),
    **each("BatchNormalization LayerNormalization RMSNormalization", on(VECTOR)),
    **each("Dropout AlphaDropout GaussianDropout GaussianNoise", on(VECTOR, 0.4)),
    **each("Add Average Concatenate Maximum Minimum Multiply Subtract", on_two(VECTOR)),
    **each("Attention AdditiveAttention", on_two(SEQUENCE, use_scale=True)),
    **each("SimpleRNN GRU LSTM", on(SEQUENCE, 2, dropout=0.3, recurrent_dropout=0.3)),
    **each("SimpleRNNCell GRUCell LSTMCell", in_rnn(lambda cell: cell(2))),
    **each("Dense TernaryDense", on(VECTOR, 3, activation="tanh")),
    **for_ranks("Conv{}D", lambda shape, _: on(shape, 2, 2, activation="tanh")),
    **for_ranks("Conv{}DTranspose", lambda shape, _: on(shape, 1, 2, 2)),
    **for_ranks("ConvLSTM{}D", lambda shape, rank: on((2, *[2] * rank, 1), 1, 2)),
    **for_ranks("MaxPooling{}D", lambda shape, _: on(shape, 3, 2, "same")),
    **for_ranks("AveragePooling{}D", lambda shape, _: on(shape, 2)),
    **for_ranks("AdaptiveMaxPooling{}D", lambda shape, _: on(shape, 3)),
    **for_ranks("AdaptiveAveragePooling{}D", lambda shape, _: on(shape, 3)),
    **for_ranks("GlobalMaxPooling{}D", lambda shape, _: on(shape)),
    **for_ranks("GlobalAveragePooling{}D", lambda shape, _: on(shape)),
    **for_ranks("Cropping{}D", lambda shape, _: on(shape, 1)),
    **for_ranks("ZeroPadding{}D", lambda shape, _: on(shape, 1)),
    **for_ranks("UpSampling{}D", lambda shape, _: on(shape)),
    **for_ranks("SpatialDropout{}D", lambda shape, _: on(shape, 0.3)),
    **{f"DepthwiseConv{rank}D": on(BY_RANK[rank], 2) for rank in (1, 2)},
    **{f"SeparableConv{rank}D": on(BY_RANK[rank], 2, 2) for rank in (1, 2)},
    **{
        f"UpSampling2D, {method}": on(IMAGE, interpolation=method)
        for method in ("bilinear", "bicubic", "lanczos3")
    },
    "Activation": on(VECTOR, "gelu"),
    "ActivityRegularization": on(VECTOR, l1=0.1),
    "Bidirectional": (SEQUENCE, lambda kind: kind(L.LSTM(1))),
    "Dot": on_two(VECTOR, axes=1, normalize=True),
    "EinsumDense": on(SEQUENCE, "abc,cd->abd", (4, 2), bias_axes="d"),
    "GroupNormalization": on(VECTOR, 1),
    "GroupedQueryAttention": attending(2, 2, 1),
    "Lambda": on(VECTOR, keras.ops.sin),
    "Masking": on(SEQUENCE),
    "MelSpectrogram": on((16,), 8, 4, num_mel_bins=2),
    "MultiHeadAttention": attending(2, 2),
    "Normalization": on(VECTOR, axis=None, mean=0.5, variance=2.0),
    "Permute": on(SEQUENCE, (2, 1)),
    "Pipeline": (IMAGE, lambda kind: kind([L.Rescaling(2.0), L.RandomFlip()])),
    "RNN": in_rnn(lambda _: L.GRUCell(2)),
    "RepeatVector": on(VECTOR, 2),
    "Rescaling": on(VECTOR, 2.0, 1.0),
    "Reshape": on(VECTOR, (2, 2)),
    "STFTSpectrogram": on((16, 1), frame_length=8),
    "SpectralNormalization": (VECTOR, lambda kind: kind(L.Dense(3))),
    "StackedRNNCells": in_rnn(lambda kind: kind([L.GRUCell(2), L.SimpleRNNCell(2)])),
    "TimeDistributed": (SEQUENCE, lambda kind: kind(L.Dense(2))),
    # Image preprocessing usually comes before any weight. Behind one is the harder case.
    **each("CenterCrop RandomCrop Resizing", on(IMAGE, 3, 3)),
    "Resizing, antialiased": on(IMAGE, 3, 3, antialias=True),
    **each("CutMix MixUp Mosaic RandomFlip RandomGrayscale", on(IMAGE)),
    # Its output's placeholder is its input's, which a functional model takes for a cycle.
    "Equalization": (IMAGE, lambda kind: L.Lambda(kind(bins=2, **UNIT).call, IMAGE)),
    **each("AutoContrast Solarization", on(IMAGE, **UNIT)),
    "AugMix": on(IMAGE, num_chains=1, chain_depth=1, **UNIT),
    "RandAugment": on(IMAGE, num_ops=1, **UNIT),
    **each("RandomRotation RandomShear RandomZoom", on(IMAGE, 0.2)),
    **each(
        "RandomBrightness RandomColorDegeneration RandomContrast RandomElasticTransform "
        "RandomErasing RandomGaussianBlur RandomHue RandomInvert RandomSaturation RandomSharpness",
        on(IMAGE, 0.5, **UNIT),
    ),
    "ContrastLimitedAdaptiveHistogramEqualization": on(IMAGE, tile_grid_size=(2, 2), **UNIT),
    "RandomColorJitter": on(IMAGE, brightness_factor=0.2, contrast_factor=0.2, **UNIT),
    "RandomPerspective": on(IMAGE, 1.0, 0.3),
    "RandomPosterization": on(IMAGE, 4, **UNIT),
    "RandomTranslation": on(IMAGE, 0.2, 0.2),
}

IDS, WORDS = np.array([[1, 1], [3, 0], [2, 1]]), np.array([["a", "b"], ["c", "a"], ["b", "b"]])


def embedded(layer):
    return lambda x: L.Embedding(8, 2)(layer(x))


# Layers of whole numbers or text, which come first. Each has its inputs and what follows them.
LOOKUPS = {
    "Embedding": (IDS, lambda kind: kind(4, 2)),
    "ReversibleEmbedding": (IDS, lambda kind: lambda x: (it := kind(4, 2))(it(x), reverse=True)),
    "CategoryEncoding": (IDS, lambda kind: kind(4, "count")),
    "Discretization": (IDS / 3, lambda kind: embedded(kind([0.2, 0.5]))),
    "HashedCrossing": (IDS, lambda kind: embedded(lambda x: kind(8)((x[:, :1], x[:, 1:])))),
    "Hashing": (IDS, lambda kind: embedded(kind(8))),
    "IntegerLookup": (IDS, lambda kind: embedded(kind(vocabulary=[1, 2]))),
    "StringLookup": (WORDS, lambda kind: embedded(kind(vocabulary=["a", "b"]))),
    "TextVectorization": (
        WORDS[:, :1],
        lambda kind: embedded(kind(vocabulary=["a", "b"], output_sequence_length=2)),
    ),
}
LAYERS = [*CASES, *LOOKUPS]

# Bases, layers that need another backend, one for bounding boxes, and a saved model (refused).
NOT_SWEPT = {
    *("InputLayer", "Layer", "Wrapper", "FlaxLayer", "JaxLayer", "TorchModuleWrapper"),
    *("MaxNumBoundingBoxes", "TFSMLayer"),
}


# Keras or TensorFlow cannot run these in float64, or works in float32 inside them.
SINGLE_PRECISION = {
    *("MaxPooling3D", "AveragePooling3D", "AdaptiveMaxPooling3D", "AdaptiveAveragePooling3D"),
    *("MelSpectrogram", "AugMix", "RandAugment", "RandomRotation", "RandomCrop"),
    *(name for name in CASES if name.startswith(("UpSampling2D,", "Resizing"))),
}


def model_with(name, first=False):
    """Return a seeded model around the layer, and its inputs. `first` puts no weight before it."""
    if name in SINGLE_PRECISION:  # the fixture `float64` puts this back as well
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")
    keras.utils.set_random_seed(0)
    kind = public(L, keras.Layer)[name.split(",")[0]]
    if name in LOOKUPS:
        x, make = LOOKUPS[name]
        x = keras.ops.convert_to_tensor(x)
        hidden = inputs = keras.Input(x.shape[1:], dtype=x.dtype.name)
    else:
        shape, make = CASES[name]
        x, inputs = (
            np.tanh(normal(EXAMPLES, *shape), dtype=keras.config.floatx()),
            keras.Input(shape),
        )
        hidden = inputs if first else L.Dense(shape[-1], "tanh")(inputs)
    flat = L.Flatten()(make(kind)(hidden))
    model = keras.Model(inputs, L.Dense(2, "tanh")(flat / flat.shape[-1] ** 0.5))
    for i, variable in enumerate(model.trainable_variables):
        variable.assign(variable + 0.2 * normal(*variable.shape, seed=i))
    return model, x


CLASSES = np.array([0, 2, 2, 0])
ONE_HOT, POSITIVE = np.eye(3)[CLASSES], np.exp(normal(4, 3))
# Each loss with the head that it expects, and its targets.
LOSSES = {
    **each("BinaryCrossentropy BinaryFocalCrossentropy Dice Tversky", ("sigmoid", ONE_HOT)),
    **each("CategoricalCrossentropy CategoricalFocalCrossentropy", ("softmax", ONE_HOT)),
    **each(
        "SparseCategoricalCrossentropy SparseCategoricalFocalCrossentropy "
        "CategoricalGeneralizedCrossEntropy",
        ("softmax", CLASSES),
    ),
    **each("CategoricalHinge Hinge SquaredHinge", (None, ONE_HOT)),
    **each(
        "CosineSimilarity Huber LogCosh MeanAbsoluteError MeanAbsolutePercentageError "
        "MeanSquaredError",
        (None, POSITIVE),
    ),
    **each("MeanSquaredLogarithmicError Poisson", ("softplus", POSITIVE)),
    "KLDivergence": ("softmax", POSITIVE / POSITIVE.sum(axis=1, keepdims=True)),
    "Circle": (None, CLASSES),
    "CTC": (None, np.array([[1], [2], [2], [1]])),
}


def model_for(loss_name):
    """Return a seeded model without its head, the head, the loss, the inputs and the targets."""
    keras.utils.set_random_seed(0)
    head, y = LOSSES[loss_name]
    shape = (3, 2) if loss_name == "CTC" else (2,)
    body = keras.Sequential([keras.Input(shape), L.Dense(3, "tanh"), L.Dense(3)])
    options = {"gamma": 2.0} if loss_name == "Circle" else {}
    loss = public(losses, losses.Loss)[loss_name](**options)
    return body, keras.activations.get(head), loss, normal(4, *shape), y
