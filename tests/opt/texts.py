"""Making, rewriting and evaluating MLIR text in tests."""

import re

import numpy as np

from tflower.dialects import tf
from tflower.ir import Session
from tflower.ir.text import parse


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def variable(array):
    held = tf.Variable("v")
    held.array = array
    return held


def evaluated(text, *arguments, name="main"):
    return Session().run(parse(text, infer=False).functions[name].body, arguments)


def rewritten(opt, text, *flags):
    status, out, err = opt(text, *flags)
    assert (status, err) == (0, "")
    return out


def kinds(text):
    return [name for name in re.findall(r'= "?(\w+\.\w+)', text) if "onst" not in name]


def one_op(name, operands, attributes, result, constants=""):
    """Operands that `constants` defines are `%c`."""
    arguments = ", ".join(f"%{key}: tensor<{type}>" for key, type in operands.items() if key != "c")
    given, taken = ", ".join(f"%{key}" for key in operands), ", ".join(f"tensor<{each}>" for each in operands.values())
    constants = constants and f"%c = arith.constant dense<{constants}> : tensor<{operands['c']}>"
    return f"""func.func @main({arguments}) -> tensor<{result}> {{ {constants}
      %0 = "{name}"({given}) {{{attributes}}} : ({taken}) -> tensor<{result}>
      return %0 : tensor<{result}> }}"""
