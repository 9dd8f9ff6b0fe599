"""An exported SavedModel, run from its folder."""

import contextlib
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from keras_deepconv._util.digests import digest_of_file, digest_of_values
from keras_deepconv.errors import ExportError, UsageError, WeightsError, first_line, some_of
from keras_deepconv.inference.served.served_model import Rejected, Row, ServedModel
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.exports import CARD_FILE, EXTRAS, GRAPH_FILE
from keras_deepconv.models.forking import require_usable_tensorflow

# The only ops with an effect beyond their outputs that loading and running an export needs.
_HARMLESS_STATEFUL_OPS = {
    *("VarHandleOp", "ReadVariableOp", "AssignVariableOp", "ResourceGather", "RestoreV2"),
    *("DisableCopyOnRead", "StatefulPartitionedCall", "While", "If", "Case", "Assert"),
}
_HARMFUL_STATELESS_OPS = ("PyFunc", "EagerPyFunc", "ImmutableConst", "Debug", "MatchingFiles")


class SavedModelFolder(ServedModel):
    library = "saved_model"

    def __init__(self, name: str, folder: Path) -> None:
        card = folder / EXTRAS / CARD_FILE
        if not card.is_file():
            raise UsageError(
                f"{name} is a SavedModel that `export` did not write, so its input and classes are "
                "not known. Give the Keras model that it was made from."
            )
        super().__init__(name, card.read_bytes())
        self._folder = folder.absolute()
        require_usable_tensorflow()
        _require_only_computing(self._folder, name)
        stack = contextlib.ExitStack()
        try:
            self._call = stack.enter_context(session(self._folder))
        except (tf.errors.OpError, OSError, RuntimeError, ValueError) as error:
            raise WeightsError(f"{name} is cut off or damaged ({first_line(error)}).") from error
        weakref.finalize(self, stack.close)

    def digest(self) -> str:
        paths = (self._folder / GRAPH_FILE, *sorted(self._folder.glob("variables/*")))
        return digest_of_values([digest_of_file(path) for path in paths])

    def call(self, rows: Sequence[Row]) -> list[Row]:
        require_usable_tensorflow()
        try:
            outputs = self._call("serving_default", {k: [row[k] for row in rows] for k in rows[0]})
        except ExportError as error:
            raise Rejected(str(error).rstrip(".")) from error
        columns = {name: _decoded(values) for name, values in outputs.items()}
        return [{name: values[n] for name, values in columns.items()} for n in range(len(rows))]


def _decoded(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values
    return np.frompyfunc(lambda text: text.decode("utf-8", "replace"), 1, 1)(values)


def _require_only_computing(folder: Path, name: str) -> None:
    """A graph is a program: it could write files or call Python. Ours do neither."""
    try:
        stored = saved_model_pb2.SavedModel.FromString((folder / GRAPH_FILE).read_bytes())
        (meta,) = stored.meta_graphs
    except (DecodeError, ValueError) as error:
        raise WeightsError(f"{name} is cut off or damaged ({first_line(error)}).") from error
    # The file's own list of ops could lie about them, so TensorFlow's is asked.
    definition_of = tf.Graph().op_def_for_type
    harmful = set()
    for op in _reachable_ops(meta):
        try:
            has_effects = definition_of(op).is_stateful or op in ("ReadFile", "WriteFile")
        except tf.errors.OpError as error:
            raise WeightsError(
                f"{name} needs the op {op!r}, which this TensorFlow lacks."
            ) from error
        if (has_effects and op not in _HARMLESS_STATEFUL_OPS) or op.startswith(
            _HARMFUL_STATELESS_OPS
        ):
            harmful.add(op)
    if harmful:
        raise WeightsError(
            f"{name} holds the ops {some_of(sorted(harmful))}, which no export of ours runs. It "
            "was not loaded, since they could touch files or run code."
        )


def _reachable_ops(meta: Any) -> set[str]:
    """The kinds of op that loading or a signature can run. That leaves out the saver's."""
    nodes = {node.name: node for node in meta.graph_def.node}
    functions = {one.signature.name: one.node_def for one in meta.graph_def.library.function}
    wanted = [meta.saver_def.restore_op_name]
    wanted += [tensor.name for s in meta.signature_def.values() for tensor in s.outputs.values()]
    wanted += [name for one in meta.collection_def.values() for name in one.node_list.value]
    reached: dict[str, Any] = {}
    while wanted:
        name = wanted.pop().lstrip("^").partition(":")[0]
        if name in nodes and name not in reached:
            reached[name] = nodes[name]
            wanted += nodes[name].input

    ops, pending = set(), list(reached.values())
    called: set[str] = set()
    while pending:
        node = pending.pop()
        if node.op not in functions:
            ops.add(node.op)
        for function in {node.op, *_functions_in(node.attr.values())} & functions.keys() - called:
            called.add(function)
            pending += functions[function]
    return ops


def _functions_in(attributes: Iterable[Any]) -> list[str]:
    found = [function for one in attributes for function in (one.func, *one.list.func)]
    inner = [name for one in found if one.name for name in _functions_in(one.attr.values())]
    return [*(function.name for function in found), *inner]
