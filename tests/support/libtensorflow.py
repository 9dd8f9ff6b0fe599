"""Runs a SavedModel under TensorFlow's C library, in a process without Python's TensorFlow.

Arguments: the library, the SavedModel, the input tensor, an int32 output tensor, and photos.
"""

import ctypes as c
import json
import sys
from pathlib import Path


class Output(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


def main(library, folder, input_name, output_name, *photos):
    lib = c.CDLL(library)

    def call(name, *arguments, returns=c.c_void_p):
        function = getattr(lib, f"TF_{name}")
        function.restype = returns
        result = function(*arguments)
        return c.c_void_p(result) if returns is c.c_void_p else result

    def check():
        assert call("GetCode", status, returns=c.c_int) == 0, call(
            "Message", status, returns=c.c_char_p
        )

    def find(name):
        operation, index = name.split(":")
        return Output(call("GraphOperationByName", graph, operation.encode()), int(index))

    status, graph, tags = call("NewStatus"), call("NewGraph"), (c.c_char_p * 1)(b"serve")
    options = call("NewSessionOptions")
    session = call(
        "LoadSessionFromSavedModel", options, None, folder.encode(), tags, 1, graph, None, status
    )
    check()

    string_type, string_size = 7, 24
    shape, size = (c.c_int64 * 1)(len(photos)), c.c_size_t(string_size * len(photos))
    batch, answer = call("AllocateTensor", string_type, shape, 1, size), c.c_void_p()
    for row, photo in enumerate(photos):
        slot, content = (
            c.c_void_p(call("TensorData", batch).value + string_size * row),
            Path(photo).read_bytes(),
        )
        call("StringInit", slot)
        call("StringCopy", slot, content, c.c_size_t(len(content)))
    feed, fetch = (
        (c.byref(find(input_name)), c.byref(batch), 1),
        (c.byref(find(output_name)), c.byref(answer), 1),
    )
    call("SessionRun", session, None, *feed, *fetch, None, 0, None, status)
    check()

    count = call("TensorElementCount", answer, returns=c.c_int64)
    values = list((c.c_int32 * count).from_address(call("TensorData", answer).value))
    assert "tensorflow" not in sys.modules
    print(json.dumps({"version": call("Version", returns=c.c_char_p).decode(), "values": values}))


if __name__ == "__main__":
    main(*sys.argv[1:])
