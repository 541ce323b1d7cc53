"""Runs .tflite files for the sweeps, in an environment that has only NumPy and a runtime. It keeps to Python 3.8.

Each line of its input is JSON: a folder with model.tflite and inputs.npz, the number of calls that those arrays are
for, and whether to use XNNPACK. It writes outputs.npz there, and answers with an empty line or with the error.
"""

import importlib
import importlib.util
import json
import os
import pickle
import signal
import sys

import numpy as np

MODULES = {
    "tflite_runtime": "tflite_runtime.interpreter",
    "ai_edge_litert": "ai_edge_litert.interpreter",
    "tensorflow": "tensorflow.lite.python.interpreter",
}
PATIENCE = 120  # seconds


def run_on_lite(lite, path, calls, xnnpack):
    kernels = lite.OpResolverType.AUTO if xnnpack else lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        interpreter = lite.Interpreter(path, experimental_op_resolver_type=kernels)
    except ValueError as error:
        raise ValueError(f"not loaded: {error}") from None
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for inputs in calls:
        for index, array in zip(indices, inputs):  # noqa: B905
            if array.ndim:  # the binding of ai-edge-litert 1.0 crashes on an empty shape
                interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in zip(indices, inputs):  # noqa: B905
            if array.size:
                interpreter.set_tensor(index, array)
        interpreter.invoke()
        for each in interpreter.get_output_details():
            yield (
                interpreter.get_tensor(each["index"]) if each["shape"].all() else np.empty(each["shape"], each["dtype"])
            )


def run_on_micro(running, path, calls, xnnpack):
    micro = running.Micro(path)
    for inputs in calls:
        yield from micro.run(dict(enumerate(inputs)))


def answer(run, module, folder, count, xnnpack):
    with np.load(f"{folder}/inputs.npz") as inputs:
        arrays = list(inputs.values())
    each = len(arrays) // count
    calls = [arrays[call * each : (call + 1) * each] for call in range(count)]
    outputs = forked(run(module, f"{folder}/model.tflite", calls, xnnpack))
    if isinstance(outputs, str):
        return outputs
    np.savez(f"{folder}/outputs.npz", *[x.astype("S") if x.dtype == object else x for x in outputs])
    return ""


def forked(outputs):
    """Draws them, or an error's text, in a child: so a crash is only a result, and a damaged heap goes no further."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.alarm(PATIENCE)
        try:
            found = list(outputs)
        except Exception as error:
            found = " ".join(repr(error).split())
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(found, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        data = pipe.read()
    return "crashed" if os.waitpid(child, 0)[1] else pickle.loads(data)


def main(runtime):
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # the runtimes print too
        package = next(filter(importlib.util.find_spec, MODULES))
        if runtime == "micro":
            run, module = run_on_micro, importlib.import_module("tests.devices.running")
            importlib.import_module("tflite_micro.python.tflite_micro.runtime")
        else:
            run, module = run_on_lite, importlib.import_module(MODULES[package])
        print(package, importlib.import_module(package).__version__, file=answers, flush=True)
        for line in sys.stdin:
            print(answer(run, module, *json.loads(line)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
