"""TensorFlow's ops, and the few of the `tflower` dialect that they come down to, in one namespace.

Families use each other as `tf.Name` inside function bodies only, so the order of these imports is free. Those in
`specialized` load when one of their names is first asked for, here or in the registry.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tflower.dialects.tf.activations import *
from tflower.dialects.tf.arithmetic import *
from tflower.dialects.tf.arrays import *
from tflower.dialects.tf.bitwise import *
from tflower.dialects.tf.checks import *
from tflower.dialects.tf.complex_numbers import *
from tflower.dialects.tf.control_flow import *
from tflower.dialects.tf.convolution import *
from tflower.dialects.tf.cumulative import *
from tflower.dialects.tf.detection import *
from tflower.dialects.tf.diagonals import *
from tflower.dialects.tf.elementwise import *
from tflower.dialects.tf.error_function import *
from tflower.dialects.tf.gather import *
from tflower.dialects.tf.joining import *
from tflower.dialects.tf.list_rows import *
from tflower.dialects.tf.matmul import *
from tflower.dialects.tf.normalization import *
from tflower.dialects.tf.pixel_blocks import *
from tflower.dialects.tf.pooling import *
from tflower.dialects.tf.random import *
from tflower.dialects.tf.recurrent import *
from tflower.dialects.tf.reductions import *
from tflower.dialects.tf.resizing import *
from tflower.dialects.tf.scans import *
from tflower.dialects.tf.scatter import *
from tflower.dialects.tf.segments import *
from tflower.dialects.tf.shapes import *
from tflower.dialects.tf.slicing import *
from tflower.dialects.tf.sorting import *
from tflower.dialects.tf.spectral import *
from tflower.dialects.tf.tables import *
from tflower.dialects.tf.tensor_arrays import *
from tflower.dialects.tf.tensor_lists import *
from tflower.dialects.tf.trigonometry import *
from tflower.dialects.tf.uniqueness import *
from tflower.dialects.tf.variables import *
from tflower.dialects.tf.vocabularies import *
from tflower.ir.builder import Const as Const
from tflower.ir.definition import REGISTRY
from tflower.ir.operators import OPERATORS

OPERATORS.update({
    "+": AddV2, "-": Sub, "*": Mul, "/": RealDiv, "//": FloorDiv, "%": FloorMod, "**": Pow, "@": BatchMatMulV2,
    "<": Less, "<=": LessEqual, ">": Greater, ">=": GreaterEqual, "&": LogicalAnd, "|": LogicalOr,
    "~": LogicalNot, "neg": Neg, "abs": Abs, "[]": subscript, "stack": Pack,
})  # fmt: skip

_SPECIALIZED = f"{__name__}.specialized"
REGISTRY.deferred.append(_SPECIALIZED)

if TYPE_CHECKING:
    from tflower.dialects.tf.specialized import *
else:

    def __getattr__(name):
        globals()[name] = found = getattr(import_module(_SPECIALIZED), name)
        return found
