"""Flags that several commands share: the model, the data, inference and the output."""

from keras_deepconv.cli.flags.flag import (
    FOLDER,
    NAME,
    NAMES_OR_FILE,
    NUMBER,
    PATH,
    SWITCH,
    TEXT,
    WHOLE_NUMBER,
    WHOLE_NUMBERS,
    Flag,
    Kind,
)
from keras_deepconv.protocols import PROTOCOLS

DEFAULT_MODEL = "googlenet"

MODEL = Flag(
    "model",
    Kind("MODEL"),
    "A network that `keras-deepconv models` lists, a run folder, or a saved model file.",
    DEFAULT_MODEL,
)
WEIGHTS = Flag(
    "weights",
    Kind("WEIGHTS"),
    "The weights to load into a network: imagenet, torchvision, or a weights file.",
    "imagenet",
)
PREPROCESSING = Flag(
    "preprocessing",
    NAME,
    "The input that your own Keras model expects: rgb (0 to 255), unit (0 to 1), or Keras's "
    "caffe, tf or torch.",
    "what the model records, or what its layers show",
)
CLASS_NAMES = Flag(
    "class_names",
    NAMES_OR_FILE,
    "The names of the model's classes in the order of its outputs: a list such as cat,dog, or a "
    "text file with one name on each line.",
    "the names that the model records",
)
MODEL_OR_EXPORT = MODEL.but(
    help="A network that `keras-deepconv models` lists, a run folder, a saved model file, an "
    "export folder, or its address on TF Serving, as in http://localhost:8501/v1/models/NAME."
)
MODEL_FLAGS = (MODEL, WEIGHTS, PREPROCESSING)

DATA = Flag(
    "data",
    PATH,
    "The labelled photos: a folder with a subfolder for each class, a CSV table of files and "
    "labels, or tfds:NAME for a TensorFlow Datasets (TFDS) data set.",
)
BOX_DATA = DATA.but(
    help="The photos and their boxes: a Pascal VOC, COCO or YOLO data set, a CSV table of "
    "file,xmin,ymin,xmax,ymax,label, or tfds:NAME for a TensorFlow Datasets (TFDS) data set."
)
DATA_OPTIONS = (
    Flag("data_dir", FOLDER, "The folder in which TFDS keeps its data sets.", "TFDS's own"),
    Flag(
        "file_column",
        NAME,
        "The column of a table that holds the photos' file names.",
        "the column that names existing files",
    ),
    Flag(
        "label_column",
        NAME,
        "The column of a table that holds the labels, or several columns with commas between them. "
        "The value `folder` takes the labels from the folders' names instead.",
        "found from the table",
    ),
    Flag(
        "label_separator",
        TEXT,
        "The text between several labels in one cell of a table, such as ';' or ' '. "
        "The value `none` reads each cell as one label.",
        "found from the table",
    ),
)

TOP_K = Flag("top_k", WHOLE_NUMBER, "How many classes to give for each photo.", "5")
PROTOCOL = Flag(
    "protocol",
    NAME,
    f"Which views of each photo to average: {', '.join(PROTOCOLS)}.",
    "center",
)
SCALES = Flag(
    "scales",
    WHOLE_NUMBERS,
    "The lengths in pixels to resize each photo's short side to, such as 256,384.",
    "the protocol's own",
)
PRECISION = Flag(
    "precision", NAME, "The number format to compute in: float32 or bfloat16.", "float32"
)
BATCH_SIZE = Flag(
    "batch_size", WHOLE_NUMBER, "How many images to run at once.", "what suits the device"
)
RUNTIME = Flag(
    "runtime",
    NAME,
    "The library that runs the model: tensorflow, openvino, or auto, which takes OpenVINO on a CPU "
    "if it is installed.",
    "auto",
)
INFERENCE_FLAGS = (PROTOCOL, SCALES, PRECISION, BATCH_SIZE, RUNTIME)
TIMEOUT = Flag("timeout", NUMBER, "The seconds to wait for each answer of a server.", "60")

PROPOSALS = Flag(
    "proposals",
    PATH,
    "For a detector, a CSV table of file,xmin,ymin,xmax,ymax with regions to add to those that "
    "selective search finds.",
)

OUTPUT_DIR = Flag("output_dir", FOLDER, "The folder to write the results in.")
FORMAT = Flag("format", NAME, "How to print the result: table, json or csv.", "table")
VERBOSE = Flag(
    "verbose", SWITCH, "Show TensorFlow's own messages, and a traceback with an error.", "false"
)
