"""`check`, for data with classes or with boxes."""

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv.data.check import DataReport, check_classes
from keras_deepconv.data.options import Data, DataOptions
from keras_deepconv.detection.formats.opening import holds_boxes
from keras_deepconv.errors import UsageError


@checks_types
def check(
    data: Data,
    *,
    output_dir: Location | None = None,
    augmentation: str | None = None,
    data_dir: Location | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
) -> DataReport:
    """Reads every photo of a data set, and reports what training would make of it.

    Args:
        data: Photos with classes or with boxes: a folder, a table, an annotation file such as a
            COCO JSON or a `data.yaml`, or `tfds:NAME`. Photos with classes may also be in memory.
        output_dir: Where to write `contact_sheet.png`. It shows some photos as training augments
            them, or with their boxes drawn.
        augmentation: For that sheet, if the data has no boxes: "finetune", "whole", "light",
            "googlenet", "vgg", "vgg-384" or "vgg-jitter". By default, the one that `finetune`
            would use on this data.
        data_dir: Where TFDS keeps its data sets.
        file_column: The heading of the table column that names the photos.
        label_column: The heading of the table column that holds the labels. "folder" means that
            the names of the folders are the labels.
        label_separator: What stands between several labels in one cell of a table, or "none".

    Returns:
        The layout, the counts for each class and split, and the files that have a fault. Its
        `problems` is empty if the data can be trained on. For boxes it is a `BoxDataReport`.

    Raises:
        DataError: If the data is missing, or its layout is unknown or ambiguous.
        UsageError: If an argument has no effect on this data.

    Example:
        >>> report = keras_deepconv.check("photos", output_dir="checked")
        >>> report.classes, report.problems
        ({'daisy': 160, 'roses': 160}, [])
    """
    options = DataOptions(data_dir, file_column, label_column, label_separator)
    if augmentation is not None and output_dir is None:
        raise UsageError("`augmentation` only changes the contact sheet; pass `output_dir` too.")
    if not holds_boxes(data, options):
        return check_classes(data, options, output_dir, augmentation)
    if augmentation is not None:
        raise UsageError(f"`augmentation` has no effect on {data}, whose sheet shows its boxes.")
    from keras_deepconv.detection.check import check_boxes

    return check_boxes(data, options, output_dir)
