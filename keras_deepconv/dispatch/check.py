"""`check`, for any kind of data."""

from keras_deepconv._util.files import Location
from keras_deepconv.data.check import DataReport, check_classes
from keras_deepconv.data.options import DataOptions


def check(
    data: Location,
    *,
    output_dir: Location | None = None,
    augmentation: str = "googlenet",
    data_dir: Location | None = None,
) -> DataReport:
    """Reads every photo of `data` and reports on it.

    Args:
        data: A folder of class folders, a CSV of `file,label`, or `tfds:NAME`.
        output_dir: Where to write `contact_sheet.png`, a sample of photos as training sees them.
        augmentation: For that sheet: "googlenet", "vgg", "vgg-384", "vgg-jitter" or "light".
        data_dir: Where TFDS keeps its data sets.
    """
    return check_classes(data, DataOptions(data_dir), output_dir, augmentation)
