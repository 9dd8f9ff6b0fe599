"""Results that say which files were written: an export, or features."""

from typing import TYPE_CHECKING

from keras_deepconv.cli.output import Result

if TYPE_CHECKING:
    from keras_deepconv import Export, FeatureFiles


def export_result(result: "Export") -> Result:
    notes = [f"Exported to {result.path}"]
    if result.agreement is not None:
        notes.append(
            f"The int8 file gives float32's top class for {result.agreement:.1%} of "
            f"{result.agreement_photos} photos that were not used to calibrate it."
        )
    if result.docker:
        notes += ["", "Serve it:", f"  {result.docker}", "", "Send it a photo:", f"  {result.curl}"]
    return Result(result, notes=notes)


def features_result(result: "FeatureFiles") -> Result:
    rows = [(path, " x ".join(map(str, shape))) for path, shape in result.arrays.items()]
    notes = [
        f"{result.images} photos, {result.skipped} skipped.",
        f"The photo of each row is listed in {result.file_list}",
    ]
    return Result(result, ("file", "shape"), rows, notes)
