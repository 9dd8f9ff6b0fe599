"""A few of the shared photos, linked into a folder, for runs that must be quick."""

from tests.support.samples import SHARED


def link_flowers(root, per_class, classes=("daisy", "roses", "sunflowers")):
    for name in classes:
        (root / name).mkdir(parents=True)
        for path in sorted((SHARED / "flowers" / name).glob("*.jpg"))[:per_class]:
            (root / name / path.name).symlink_to(path)
    return root


def link_cells(root, count):
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True)
        for path in sorted((SHARED / "bccd" / folder).iterdir())[:count]:
            (root / folder / path.name).symlink_to(path)
    return root
