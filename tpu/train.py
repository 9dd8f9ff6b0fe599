"""`keras-deepconv train` with ImageNet's settings for a TPU. Every flag of `train` applies.

python -m tpu.train --model=vgg16 --data_dir=gs://BUCKET/tfds --output_dir=gs://BUCKET/vgg16
"""

import sys
from collections.abc import Sequence

from keras_deepconv.cli.main import main as run_command
from tpu.orbit_driver import OrbitDriver

IMAGENET = {"data": "tfds:imagenet2012", "strategy": "tpu", "precision": "bfloat16"}
# BVLC's batch of 32 would leave eight cores idle. The rate grows as the root of the batch.
GOOGLENET = {"batch_size": 256, "learning_rate": 0.028, "average_decay": 0.999}


def with_defaults(arguments: Sequence[str]) -> list[str]:
    """The user's flags come last, so they win."""
    spelled = " ".join(arguments).lower().replace("=", " ")
    uses_googlenet_recipe = "--model vgg" not in spelled and "--recipe" not in spelled
    defaults = IMAGENET | (GOOGLENET if uses_googlenet_recipe else {})
    return [*(f"--{name}={value}" for name, value in defaults.items()), *arguments]


def main(arguments: Sequence[str]) -> int:
    return run_command(["train", *with_defaults(arguments)], driver=OrbitDriver)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
