import tensorflow_datasets as tfds


def build_tfds(photos, data_dir, name="local_photos"):
    """Writes class folders as a real TFDS set."""
    names = sorted(folder.name for folder in photos.iterdir())
    paths = sorted(photos.glob("*/*"))
    tfds.dataset_builders.store_as_tfds_dataset(
        name=name,
        version="1.0.0",
        features=tfds.features.FeaturesDict(
            {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(names=names[::-1])}
        ),
        split_datasets={
            "train": [(i, {"image": p, "label": p.parent.name}) for i, p in enumerate(paths)]
        },
        data_dir=str(data_dir),
        download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=3),
    )
