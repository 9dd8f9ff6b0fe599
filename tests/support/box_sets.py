"""Made-up photos of coloured shapes, with their boxes."""

import numpy as np
from PIL import Image, ImageDraw

from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.formats.opening import open_boxes
from tests.support.samples import COLORS, blobs


def scene(seed, count=1, size=(128, 96), names=("blue", "red")):
    """A photo, and each object as (label, xmin, ymin, xmax, ymax). Objects do not overlap."""
    random = np.random.default_rng(seed)
    image, objects = Image.fromarray(blobs(size[1], size[0], seed) // 10 + 110), []
    lane = size[0] // count
    for index in range(count):
        room = np.array([lane, size[1]])
        sides = (random.uniform(0.35, 0.6, 2) * room).astype(int)
        left, top = (random.random(2) * (room - sides)).astype(int) + np.array([index * lane, 0])
        label = names[random.integers(len(names))]
        box = [int(n) for n in (left, top, left + sides[0], top + sides[1])]
        ImageDraw.Draw(image).rectangle([*box[:2], box[2] - 1, box[3] - 1], COLORS[label])
        objects.append((label, *box))
    return image, objects


def voc_xml(objects, size=None):
    text = "" if size is None else "<size><width>{}</width><height>{}</height></size>".format(*size)
    for label, *corners in objects:
        names = ("xmin", "ymin", "xmax", "ymax")
        box = "".join(f"<{n}>{v}</{n}>" for n, v in zip(names, corners[:4], strict=True))
        difficult = f"<difficult>{int(len(corners) > 4)}</difficult>"
        text += f"<object><name>{label}</name>{difficult}<bndbox>{box}</bndbox></object>"
    return f"<annotation>{text}</annotation>"


def write_scenes(root, photos, count=1, first=0, **options):
    """A VOC folder, with the same boxes in `boxes.csv`. Returns the objects by file name."""
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    found, lines = {}, ["file,label,xmin,ymin,xmax,ymax"]
    for number in range(first, first + photos):
        image, objects = scene(number, count, **options)
        name = f"JPEGImages/{number:03}.jpg"
        image.save(root / name, quality=95)
        (root / f"Annotations/{number:03}.xml").write_text(voc_xml(objects, image.size))
        lines += [",".join(map(str, (name, *one))) for one in objects]
        found[name] = objects
    (root / "boxes.csv").write_text("\n".join(lines) + "\n")
    return found


def read_boxes(data, classes=None, background=True, **options):
    """Each photo's objects as sorted (label, xmin, ymin, xmax, ymax), by the photo's name."""
    source = open_boxes(data, DataOptions(**options)).keep(classes, background)
    objects = {e.name: source.objects_of(e) for e, _ in source.items()}
    return {
        name: sorted(zip(o.labels.tolist(), *o.boxes.round(2).T.tolist(), strict=True))
        for name, o in objects.items()
    }
