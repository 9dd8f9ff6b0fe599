"""Catalogue records to verified files on disk, and on to arrays."""

import hashlib
from pathlib import Path

import keras
import pooch

from keras_deepconv._util.files import keras_home
from keras_deepconv.errors import DownloadError, first_line
from keras_deepconv.weights.formats import read_checkpoint
from keras_deepconv.weights.formats.checkpoint import Checkpoint
from keras_deepconv.weights.formats.pytorch import require_torch
from keras_deepconv.weights.records import HubFile, KerasFiles, WebFile, Weights


def cache_folder() -> Path:
    """Keras's own folder for weights, so that its VGG files are downloaded once for both."""
    return keras_home() / "models"


def fetch_checkpoint(record: Weights, include_top: bool) -> Checkpoint:
    source = record.source
    if isinstance(source, HubFile):
        return read_checkpoint(fetch_from_hub(source))
    if isinstance(source, KerasFiles):
        path = fetch_from_web(source.full if include_top else source.without_top)
        builder = getattr(keras.applications, source.builder)
        model = builder(weights=str(path), include_top=include_top)
        layers = {layer.name: layer.get_weights() for layer in model.layers}
        return Checkpoint(str(path), layers, record.normalization)
    if source.filename.endswith(".pth"):
        require_torch(source.filename)  # Say so before the download, not after it.
    return read_checkpoint(fetch_from_web(source))


def fetch_from_web(file: WebFile) -> Path:
    """Downloads `file` unless it is cached. Only a whole, verified file gets its final name."""
    path = cache_folder() / file.filename
    if path.is_file() and _matches(path, file.checksum):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in file.urls:
        with pooch.utils.temporary_file(str(path.parent)) as partial:
            try:
                pooch.HTTPDownloader(progressbar=True, chunk_size=2**20)(url, partial, None)
            except OSError as error:
                failures.append(f"{url} ({type(error).__name__})")
                continue
            if _matches(Path(partial), file.checksum):
                return Path(partial).replace(path)
            failures.append(f"{url} (wrong checksum)")
    damaged = " The file that is there now has the wrong checksum." if path.exists() else ""
    raise DownloadError(
        f"Could not download {' or '.join(failures)}. To work offline, put that file at {path}."
        + damaged
    )


def fetch_from_hub(file: HubFile) -> Path:
    """Uses Hugging Face's own cache, which timm shares, or a file placed in ours by hand."""
    import huggingface_hub  # Slow to import, and most weights do not need it.

    placed = cache_folder() / f"{file.repository.split('/')[1]}.safetensors"
    if placed.is_file():
        if file.sha256 and not _matches(placed, f"sha256:{file.sha256}"):
            raise DownloadError(f"{placed} has the wrong checksum; replace it with {file.urls[0]}.")
        return placed
    reason = "wrong checksum"
    for force in (False, True):  # The second try replaces a damaged copy in the cache.
        try:
            path = Path(
                huggingface_hub.hf_hub_download(
                    file.repository, file.filename, revision=file.revision, force_download=force
                )
            )
            expected = file.sha256 or _hash_listed_by_hub(file, path)
        except Exception as error:  # The Hub's errors share no base class with its HTTP client's.
            reason = first_line(error)
            break
        if _matches(path, f"sha256:{expected}"):
            return path
    raise DownloadError(
        f"Could not download {file.urls[0]} ({reason}). To work offline, put that file at {placed}."
    )


def _hash_listed_by_hub(file: HubFile, cached: Path) -> str:
    import huggingface_hub

    if cached.is_symlink():  # The cache names each blob after that hash.
        return cached.readlink().name
    url = huggingface_hub.hf_hub_url(file.repository, file.filename, revision=file.revision)
    return str(huggingface_hub.get_hf_file_metadata(url).etag)


def _matches(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest().startswith(expected)
