"""Writes the same objects as each labelling tool would. An object is (label, x1, y1, x2, y2)."""

import io
import json

from PIL import Image

SIZE = (64, 48)
NAMES = ["cat", "dog"]


def photo_bytes(seed=0, size=SIZE):
    """A plain picture. Different seeds give different files."""
    file = io.BytesIO()
    Image.new("RGB", size, (seed * 37 % 256, seed * 11 % 256, seed % 256)).save(file, "JPEG")
    return file.getvalue()


def write_files(root, files):
    """Writes text or bytes by relative path. None stands for a photo."""
    for number, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        content = photo_bytes(number) if content is None else content
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def coco(photos, names=NAMES, size=SIZE):
    """`photos` maps file names to objects. Ids start above zero and have gaps, as COCO's do."""
    images, annotations = [], []
    for number, (name, objects) in enumerate(photos.items()):
        images.append(
            {"id": 9 + 3 * number, "file_name": name, "width": size[0], "height": size[1]}
        )
        for label, left, top, right, bottom in objects:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": images[-1]["id"],
                    "category_id": 5 + 2 * names.index(label),
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": 0,
                }
            )
    categories = [{"id": 5 + 2 * index, "name": name} for index, name in enumerate(names)]
    return {"images": images, "annotations": annotations, "categories": categories}


def coco_json(photos, names=NAMES, size=SIZE):
    return json.dumps(coco(photos, names, size))


def yolo_rows(objects, names=NAMES, size=SIZE):
    width, height = size
    return "".join(
        f"{names.index(label)} {(left + right) / 2 / width} {(top + bottom) / 2 / height} "
        f"{(right - left) / width} {(bottom - top) / height}\n"
        for label, left, top, right, bottom in objects
    )


def box_csv(photos):
    lines = ["filename,class,xmin,ymin,xmax,ymax"]
    for name, objects in photos.items():
        lines += [",".join(map(str, (name, *one))) for one in objects] or [name]
    return "\n".join(lines) + "\n"


def cvat_xml(photos, size=SIZE):
    text = ""
    for name, objects in photos.items():
        shapes = "".join(
            '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(*one) for one in objects
        )
        text += f'<image name="{name}" width="{size[0]}" height="{size[1]}">{shapes}</image>'
    return f"<annotations><version>1.1</version>{text}</annotations>"


def labelme_json(objects, size=SIZE):
    shapes = [
        {"label": label, "points": [[left, top], [right, bottom]], "shape_type": "rectangle"}
        for label, left, top, right, bottom in objects
    ]
    return json.dumps({"shapes": shapes, "imageWidth": size[0], "imageHeight": size[1]})
