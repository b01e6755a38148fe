"""Writes keras.onnx and keras.npz. They are from Keras 3.16, TensorFlow 2.22 and tf2onnx 1.17."""

import keras
import numpy as np
import onnx
from keras import layers

keras.utils.set_random_seed(0)
image = keras.Input((6, 6, 3))
x = layers.Conv2D(4, 3, padding="same")(layers.Rescaling(2.0, -1.0)(image))
skip = layers.ReLU(6.0)(layers.BatchNormalization()(x))
x = layers.Add()([layers.DepthwiseConv2D(3, padding="same", activation="swish")(skip), skip])
strided = layers.Conv2D(2, 3, 2, padding="same", activation="gelu")(x)
x = keras.activations.gelu(layers.Concatenate()([layers.MaxPooling2D()(x), strided]), True)
pooled = layers.Dense(3, activation="hard_swish")(layers.GlobalAveragePooling2D()(x))
flat = layers.Dense(3, activation="hard_sigmoid")(layers.Dropout(0.1)(layers.Flatten()(x)))
logits = layers.Dense(3)(layers.Concatenate()([pooled, flat]))
model = keras.Model(image, layers.Softmax()(logits))

rng = np.random.default_rng(0)
model.set_weights(
    [w + 0.3 * rng.random(w.shape) if w.ndim == 1 else w for w in model.get_weights()]
)
examples = rng.random((8, 6, 6, 3), np.float32)
model(examples)
np.savez("keras.npz", x=examples, logits=keras.Model(image, logits)(examples))
model.export("keras.onnx", format="onnx")
exported = onnx.load("keras.onnx")
onnx.helper.strip_doc_string(exported)
onnx.save(exported, "keras.onnx")
