"""What the ops of devices and TPUs compute, on one CPU. A program's key is its text."""

import numpy as np

from tflower.dialects import tf_device  # noqa: F401  (defines the ops)
from tflower.ir import Session
from tflower.ir.text import parse
from tflower.opt.editing import module_of


def regions(*_, op, session):
    return [result for region in op.regions for result in session.run(region)]


def cluster_function(operands, *, op, session):
    return Session(session.resources).run(module_of(op).functions[op["func"].name].body, operands)


def key_of(op):
    return np.array([op["mlir_module"]] * 3, object)


def compile_program(shapes, *, op):
    return [np.array(b"", object), *[key_of(op)] * (len(op.results) - 1)]


def execute(operands):
    *inputs, key = operands
    return Session().run(parse(key[0], infer=False).functions["main"].body, inputs)


def compile_and_execute(operands, *, op):
    return [key_of(op), *execute([*operands[: op["operandSegmentSizes"][0]], key_of(op)])]


EVALUATORS = {
    **dict.fromkeys(["tf_device.launch", "tf_device.cluster", "tf_device.parallel_execute"], regions),
    "tf_device.cluster_func": cluster_function,
    "tf._TPUCompileMlir": compile_program,
    "tf.TPUCompileSucceededAssert": lambda status: [],
    "tf.TPUExecute": execute,
    "tf.TPUCompileMlirAndExecute": compile_and_execute,
    "tf.TPUAnnotateTensorsWithDynamicShape": lambda tensors: tensors,
    "tf.SetStaticDimensionBounds": lambda input, bounds: input,
    "tf.IteratorGetNext": lambda iterator: iterator,  # which is given as its one element
}
