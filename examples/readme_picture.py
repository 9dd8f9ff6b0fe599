"""Draws docs/grad_cam.jpg from the public-domain portrait that comes with Matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image

from keras_deepconv import explain

photo = str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
overlays = [
    np.asarray(explain("vgg16", photo, "torchvision", label=label)[0].overlay)
    for label in ("bow tie", "military uniform", "flagpole")
]
sheet = Image.fromarray(np.hstack(overlays))
sheet.thumbnail((900, 900))
sheet.save(Path(__file__).parents[1] / "docs" / "grad_cam.jpg", quality=85)
