"""The layer: `TextVectorization`, on the kernels and, where they cannot serve, on TensorFlow."""

from fastbow.keras.layer.text_vectorization import LayerBags, TextVectorization

__all__ = ["LayerBags", "TextVectorization"]
