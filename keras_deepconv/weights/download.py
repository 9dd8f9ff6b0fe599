"""Downloads the published weights of a catalogue record, checks their hash, and reads them."""

import hashlib
from pathlib import Path

import keras
import pooch
import requests

from keras_deepconv._util.files import drafting, keras_home
from keras_deepconv.errors import FULL_DISK_CODES, DownloadError, first_line
from keras_deepconv.weights.formats import read_checkpoint
from keras_deepconv.weights.formats.checkpoint import Checkpoint
from keras_deepconv.weights.formats.pytorch import require_torch
from keras_deepconv.weights.records import HubFile, KerasFiles, WebFile, Weights


def cache_folder() -> Path:
    """Keras's own folder for weights, so that its VGG files are downloaded once for both."""
    return keras_home() / "models"


def fetch_checkpoint(record: Weights, include_top: bool) -> Checkpoint:
    """The weights of `record`. Without `include_top`, a smaller file is used if there is one."""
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
        require_torch(source.filename)  # Report a missing PyTorch before the download.
    return read_checkpoint(fetch_from_web(source))


def fetch_from_web(file: WebFile) -> Path:
    """Downloads `file` from the first address that works, unless a good copy is cached."""
    path = cache_folder() / file.filename
    failures = []
    for url in file.urls:
        try:
            return _retrieve(url, file.checksum, path)
        except requests.RequestException as error:
            failures.append(f"{url} ({type(error).__name__})")
        except ValueError:  # This is how pooch reports a wrong checksum.
            failures.append(f"{url} (wrong checksum)")
    message = (
        f"Could not download {' or '.join(failures)}. To work offline, put that file at {path}."
    )
    if path.exists():
        message += " The file that is there now has the wrong checksum."
    raise DownloadError(message)


def _retrieve(url: str, checksum: str, path: Path) -> Path:
    """Raises ValueError if the download has the wrong checksum, and then keeps none of it."""
    if _is_whole_hash(checksum):
        _retrieve_with_pooch(url, checksum, path)
        return path
    # pooch compares only whole hashes, and torchvision publishes only the first eight digits.
    if path.is_file() and _matches(path, checksum):
        return path
    with drafting(path.parent) as draft:
        _retrieve_with_pooch(url, None, draft)
        if not _matches(draft, checksum):
            raise ValueError(f"{url} does not have the checksum {checksum}.")
        return draft.replace(path)


def _retrieve_with_pooch(url: str, checksum: str | None, path: Path) -> None:
    # pooch's own messages name temporary files and give advice that is meant for programmers.
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**20)
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
    except OSError as error:
        if error.errno and not error.filename:  # A write to a full disk names no file.
            error.filename = str(path.parent)
        raise
    finally:
        logger.disabled = was_disabled


def fetch_from_hub(file: HubFile) -> Path:
    """Downloads into Hugging Face's cache, which timm shares, unless our cache has the file."""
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
            if isinstance(error, OSError) and error.errno in FULL_DISK_CODES:
                error.filename = error.filename or huggingface_hub.constants.HF_HUB_CACHE
                raise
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


def _is_whole_hash(checksum: str) -> bool:
    algorithm, digits = checksum.split(":")
    return len(digits) == 2 * hashlib.new(algorithm).digest_size


def _matches(path: Path, checksum: str) -> bool:
    """Whether the file's hash starts with the digits of `checksum`, which is "algorithm:hex"."""
    algorithm, expected = checksum.split(":")
    return pooch.file_hash(str(path), algorithm).startswith(expected)
