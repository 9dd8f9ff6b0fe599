"""Writes the features of a whole data set to disk."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import Location, local_path
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.options import Data, DataOptions
from keras_deepconv.data.scan import report_unreadable, scan
from keras_deepconv.data.source import Source
from keras_deepconv.data.unlabelled import open_photos
from keras_deepconv.features.extractor import FeatureExtractor, described_settings
from keras_deepconv.features.store import FeatureStore, Job, open_store
from keras_deepconv.features.verifying import verify_rows
from keras_deepconv.models.arguments import ModelArgument, Preprocessing, WeightsArgument


@dataclass(frozen=True)
class FeatureFiles:
    """The files that `extract_features` wrote.

    Attributes:
        output_dir: Their folder.
        file_list: The CSV of `file,label`. Its rows are in the order of the arrays' rows.
        arrays: The path of each `.npy` file, with the shape of its array.
        images: The number of rows.
        skipped: The number of photos that could not be read, and have no row.

    Example:
        >>> written = keras_deepconv.extract_features("googlenet", "photos", "features")
        >>> arrays = [numpy.load(path) for path in written.arrays]
    """

    output_dir: str
    file_list: str
    arrays: dict[str, list[int]]
    images: int
    skipped: int


@checks_types
def extract_features(
    model: ModelArgument,
    data: Data,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    layers: Sequence[str] = (),
    before_activation: bool = False,
    pooling: str = "avg",
    scales: Sequence[int] | None = None,
    combine: str = "average",
    normalize: bool | None = None,
    precision: str = "float32",
    batch_size: int | None = None,
    preprocessing: Preprocessing = None,
    data_dir: Location | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
) -> FeatureFiles:
    """Writes the features of every photo in `data` to disk. Calling it again resumes.

    Args:
        model: A network name such as "googlenet", a run folder, a `.keras` file or a Keras model.
            The vectors of a list of models are joined end to end.
        data: Any folder of photos, a table of photos and labels, `tfds:NAME`, or labelled photos
            in memory.
        output_dir: A new or empty folder, or the folder of an earlier call with the same model,
            photos and settings.
        weights: For a network name, "imagenet" (the default), "torchvision" or a file. For
            several models, a list in the same order.
        layers: The names of the layers whose outputs are joined. By default, the features are
            the input of the last dense layer.
        before_activation: Whether to take each layer's values before its ReLU.
        pooling: How a feature map becomes a vector: "avg" or "max". "none" keeps each layer
            whole, in a file of its own.
        scales: Short sides at which to run over the whole photo and its mirror, as the VGG paper
            does. By default, the features come from the centre crop.
        combine: Whether to "average" the vectors of the `scales`, or to "stack" them.
        normalize: Whether to give each model's vector, and the whole, length 1. By default this
            is done only with `scales`.
        precision: "float32" or "bfloat16".
        batch_size: The number of crops to run at once. By default, what suits the device.
        preprocessing: What your own Keras model expects: "rgb" (0-255), "unit" (0-1), "caffe",
            "tf", "torch", or a function of RGB pixels.
        data_dir: Where TFDS keeps its data sets.
        file_column: The heading of the table column that names the photos.
        label_column: The heading of the table column that holds the labels.
        label_separator: What stands between several labels in one cell, or "none".

    Returns:
        The paths and shapes of the files.

    Raises:
        UsageError: If `output_dir` holds other files, or the features of another model, other
            photos, labels or settings, or if another job is writing to it.
        DataError: If `data` has no readable photo.

    Example:
        >>> keras_deepconv.extract_features("googlenet", "photos", "features")
        >>> vectors = numpy.load("features/features.npy")
    """
    folder = local_path(output_dir, "output_dir")
    source = open_photos(data, DataOptions(data_dir, file_column, label_column, label_separator))
    extractor = FeatureExtractor(
        model,
        weights,
        layers=layers,
        before_activation=before_activation,
        pooling=pooling,
        scales=scales,
        combine=combine,
        normalize=normalize,
        precision=precision,
        batch_size=batch_size,
        preprocessing=preprocessing,
    )
    with open_store(folder, extractor.shapes) as store:
        job = _job_of(extractor, source)
        store.require_job(job)
        if store.needs_verifying:
            verify_rows(store, extractor, source)
        store.begin(job, [choice.name for choice in extractor.choices])
        if not store.has_every_photo:
            _add_remaining_photos(store, extractor, source)
        report_unreadable(source.location, store.unreadable, store.rows)
        store.finish()
    arrays = {str(path): [store.rows, *extractor.shapes[n]] for n, path in store.arrays.items()}
    return FeatureFiles(
        str(folder), str(store.file_list), arrays, store.rows, len(store.unreadable)
    )


def _job_of(extractor: FeatureExtractor, source: Source) -> Job:
    scanned = scan(source, decode=False)
    contents = [(example.name, example.digest) for example in scanned.readable]
    missing = [error.name for error in scanned.unreadable]
    digests = {
        "model": extractor.digest(),
        "photos": digest_of_values(contents, missing),
        "labels": digest_of_values([example.label for example in scanned.readable]),
    }
    return Job(described_settings(extractor), digests)


def _add_remaining_photos(store: FeatureStore, extractor: FeatureExtractor, source: Source) -> None:
    done = store.photos_done
    if done:
        log.info("Resuming after %d photos.", done)
    remaining = itertools.islice(source.items(), done, None)
    results = extractor.stream((example, encoded, example.name) for example, encoded in remaining)
    count = len(source) - done if len(source) else None
    store.append_all(progress_bar(results, "Features", count))
