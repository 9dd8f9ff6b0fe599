"""Rewrites of a model for inference. Each takes a model and returns a new one with equal outputs.

The new model shares the layers that a pass leaves alone, and has no dropout, augmentation or
auxiliary heads.
"""

from keras_deepconv.passes.dense import fully_convolutional
from keras_deepconv.passes.folding import fold_batch_norm, fold_input
from keras_deepconv.passes.merging import merge_pointwise
from keras_deepconv.passes.optimizing import optimize
from keras_deepconv.passes.winograd_rewrite import use_winograd

__all__ = [
    "fold_batch_norm",
    "fold_input",
    "fully_convolutional",
    "merge_pointwise",
    "optimize",
    "use_winograd",
]
