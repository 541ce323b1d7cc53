"""Runs .tflite files for `sweep`, in an environment that has only NumPy and a runtime. It keeps to Python 3.8.

Each line of its input names a folder with model.tflite and inputs.npz. It writes outputs.npz there, and answers with an
empty line or with the runtime's error.
"""

import os
import sys

import numpy as np


def run_on_lite(path, inputs):
    from tflite_runtime.interpreter import Interpreter

    interpreter = Interpreter(path)
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for index, array in zip(indices, inputs):  # noqa: B905
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in zip(indices, inputs):  # noqa: B905
        if array.size:
            interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [
        interpreter.get_tensor(each["index"]) if each["shape"].all() else np.empty(each["shape"], each["dtype"])
        for each in interpreter.get_output_details()
    ]


def run_on_micro(path, inputs):
    from tests.devices.running import Micro

    return Micro(path).run(dict(enumerate(inputs)))


def main(runtime):
    run = {"lite": run_on_lite, "micro": run_on_micro}[runtime]
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # the runtimes print too
        for line in sys.stdin:
            folder = line.rstrip("\n")
            try:
                outputs = run(f"{folder}/model.tflite", list(np.load(f"{folder}/inputs.npz").values()))
                np.savez(f"{folder}/outputs.npz", *[x.astype("S") if x.dtype == object else x for x in outputs])
                print(file=answers, flush=True)
            except (RuntimeError, ValueError) as error:
                print(*repr(error).split(), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
