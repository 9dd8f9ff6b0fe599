"""Output folders that may also hold a user's own files, or the results of other jobs.

A hidden manifest in the folder records each file that we wrote, with its content's digest and the
job that wrote it. A file is replaced only by the same job, and is never read back as data.
"""

import contextlib
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from keras_deepconv._util import files
from keras_deepconv._util.digests import digest_of_file
from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv._util.locking import locked
from keras_deepconv.errors import UsageError

FORMAT_VERSION = 1
MANIFEST = ".keras_deepconv-outputs"

# Run folders, features folders and reports can be told by their files, even without a manifest.
_WHOLE_FOLDERS = (
    {"settings.json", "photos.csv", "split.csv"},
    {"features.json", "files.csv"},
    {"features.json", "files.csv.partial"},
)
_REPORT_TABLES = {"evaluation.json", "predictions.csv"}
_REPORT_PICTURES = {"confusion_matrix.png", "mistakes.png", "examples.png"}


class OutputFolder:
    """A folder that one job writes into. Creating this object writes nothing.

    Args:
        location: The user's `output_dir`.
        job: A digest of everything that decides the results: the content of the models and data,
            and the settings.
    """

    def __init__(self, location: files.Location, job: str) -> None:
        self.path = files.local_path(location, "output_dir")
        self._job = job
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"`output_dir` {self.path} is a file; give a folder.")
        self._entries = _read_manifest(self.path)

    @contextlib.contextmanager
    def claimed(self, names: Iterable[str] = ()) -> Iterator["OutputFolder"]:
        """Locks the folder for the job, and checks that it may write `names` before it works."""
        names = list(names)
        self.require_free(names)
        with locked(self.path):
            self._entries = _read_manifest(self.path)
            self.require_free(names)
            yield self

    def require_free(self, names: Iterable[str]) -> None:
        """Refuses a name that is taken, unless this same job wrote that file as it now stands."""
        for name in names:
            path = self.path / name
            if not path.exists():
                continue
            digest = digest_of_file(path) if path.is_file() else None
            writer = self._entries.get(name, {}).get(digest or "")
            if writer != self._job:
                owner = "holds the result of another model, data or setting"
                raise UsageError(
                    f"{path} {owner if writer else 'already exists'}, and would be lost. "
                    "Choose a new `output_dir`, or delete that file."
                )

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields a draft to write. The file appears under `name` whole, or not at all."""
        self.require_free([name])
        with files.replacing(self.path / name) as draft:
            yield draft
            # Recorded before the rename, so that a crash cannot leave an unrecorded output.
            digest = digest_of_file(draft)
            entry = {"file": name, "sha256": digest, "job": self._job}
            with (self.path / MANIFEST).open("a", encoding="ascii") as manifest:
                manifest.write(json.dumps({"format_version": FORMAT_VERSION} | entry) + "\n")
            self._entries.setdefault(name, {})[digest] = self._job

    def write_text(self, name: str, text: str) -> None:
        with self.writing(name) as draft:
            draft.write_bytes(files.encode(text))


def written_by_us(folder: Path, names: Collection[str]) -> set[str]:
    """Those of `names`, the entries of `folder`, that are results of this package."""
    present = set(names)
    if any(marks <= present for marks in _WHOLE_FOLDERS):
        return present
    ours = set(_read_manifest(folder)) if MANIFEST in present else set()
    if present >= _REPORT_TABLES:
        ours |= {"evaluation.json"} | _REPORT_PICTURES
    return ours & present


def _read_manifest(folder: Path) -> dict[str, dict[str, str]]:
    """For each file name, the job that wrote each content that the file has had."""
    entries: dict[str, dict[str, str]] = {}
    path = folder / MANIFEST
    if not path.is_file():
        return entries
    for line in path.read_bytes().splitlines():
        try:
            entry = json.loads(line)
        except ValueError:  # A crash cut this line short, and its file was never renamed.
            continue
        require_known_version(entry.get("format_version"), FORMAT_VERSION, str(path))
        entries.setdefault(entry["file"], {})[entry["sha256"]] = entry["job"]
    return entries
