"""`check`, for data with classes or with boxes."""

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location, local_path
from keras_deepconv.data.check import DataReport, describe, with_contact_sheet
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import Data, DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.detection.formats.opening import holds_boxes
from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.images.augmentation import AUGMENTATIONS
from keras_deepconv.models.arguments import OneModel, Preprocessing, choose_one


@checks_types
def check(
    data: Data,
    *,
    model: OneModel | None = None,
    weights: Location | None = None,
    preprocessing: Preprocessing = None,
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
        model: A pretrained network, such as "googlenet", whose features find wrong labels and
            near-duplicates. It may also be a Keras model, but not one that learnt these labels.
        weights: For a network, "imagenet" (the default), "torchvision" or a file.
        preprocessing: What your own Keras model takes: "rgb", "unit", "caffe", "tf", "torch", or a
            function of RGB pixels.
        output_dir: Where to write `contact_sheet.png`. It shows some photos as training augments
            them, or with their boxes drawn. With `model` it also gets `suspects.png`.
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
        `problems` is empty if the data can be trained on. For boxes it is a `BoxDataReport`,
        and with `model` a `LabelReport`.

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
    if augmentation is not None:
        require_choice("augmentation", augmentation, AUGMENTATIONS)
    choice = None
    if model is not None:
        choice = choose_one(model, weights, "check", preprocessing=preprocessing)
    elif weights is not None or preprocessing is not None:
        raise UsageError("`weights` and `preprocessing` have no effect without `model`.")
    folder = None if output_dir is None else local_path(output_dir, "output_dir")
    if not holds_boxes(data, options):
        source = open_source(data, options)
        found = scan(source)
        report = describe(source, found)
        if choice is not None:
            from keras_deepconv.training.label_checks.report import check_labels  # Slow to import.

            report = check_labels(report, source, found.readable, choice, folder)
        return with_contact_sheet(report, source, found, folder, augmentation)
    if choice is not None:
        raise UsageError(f"`model` has no effect on {data}, which has boxes.")
    if augmentation is not None:
        raise UsageError(f"`augmentation` has no effect on {data}, whose sheet shows its boxes.")
    from keras_deepconv.detection.check import check_boxes

    return check_boxes(data, options, output_dir)
