"""The command that exports a model."""

from keras_deepconv.cli.commands.command import Command, calls
from keras_deepconv.cli.flags import common
from keras_deepconv.cli.flags.flag import NAME, NUMBER, Flag
from keras_deepconv.cli.results.files import export_result

EXPORT = Command(
    "Export a model for TF Serving, LiteRT or ONNX.",
    "export --model=runs/flowers --output_dir=saved_models/flowers",
    calls("export_model", export_result),
    required=(
        common.OUTPUT_DIR.but(
            help="The folder to export to. A SavedModel becomes its next numbered subfolder, and "
            "any other target becomes one file in it."
        ),
    ),
    optional={
        "Model": (*common.MODEL_FLAGS, common.CLASS_NAMES),
        "Export": (
            Flag(
                "target",
                NAME,
                "The format to write: saved_model for TF Serving, litert or onnx.",
                "saved_model",
            ),
            Flag(
                "name",
                NAME,
                "The model's name on the server, or the name of the exported file.",
                "the name of --output_dir for a SavedModel; the network's name for a file",
            ),
            common.PRECISION.but(
                help="The number format: float32; bfloat16 for a SavedModel; int8 for LiteRT."
            ),
            Flag("device", NAME, "The device to optimise a SavedModel for: cpu or gpu.", "cpu"),
            common.TOP_K.but(
                help="How many classes or boxes a SavedModel returns for each photo.",
                default="5 classes; 100 boxes for a detector",
            ),
            common.PROTOCOL.but(default="center; a localiser uses the view it was trained on"),
            common.SCALES,
            Flag(
                "min_agreement",
                NUMBER,
                "Keep an int8 file only if it gives float32's top class for at least this share "
                "of the photos.",
                "0.9",
            ),
        ),
        "Data": (
            common.DATA.but(
                help="Labelled photos on which to measure the accuracy for the model card. An int8 "
                "export needs photos like those it will see, to calibrate it and to check it."
            ),
            *common.DATA_OPTIONS,
        ),
    },
    takes_ensembles=True,
    has_rows=False,
)
