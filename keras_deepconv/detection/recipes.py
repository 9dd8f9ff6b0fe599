"""The recipes of localisers and detectors. Imports no TensorFlow."""

from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.training import recipes

_FINETUNE = recipes.RECIPES["finetune"]
_LOCALIZER = _FINETUNE.replace(
    name="localizer", area=(0.3, 1.0), epochs=30, dropout=0.2, monitor="iou", stop_after=10
)
_DETECTOR = _FINETUNE.replace(
    name="detector",
    image_size=640,
    batch_size=2,
    dropout=0.2,
    balance_classes=False,
    monitor="loss",
)
# Four photos give R-CNN's 128 regions a step.
_WARP_DETECTOR = _DETECTOR.replace(
    name="detector-warp", image_size=PAPER_SIDE, epochs=4, batch_size=4, warmup_epochs=0.5
)

# A box model can also be trained with a classifier's recipe, as in the papers.
RECIPES = recipes.RECIPES | {one.name: one for one in (_LOCALIZER, _DETECTOR, _WARP_DETECTOR)}
