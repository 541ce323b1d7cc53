"""The text of the header. Names from the model appear only in comments, with every risky character escaped."""

from __future__ import annotations

import re

from tflower.dialects import tfl
from tflower.files import has_ends
from tflower.ir import Module, Value
from tflower.ir.dtypes import QuantizedType

BANNER = "/* A model for TFLite Micro, written by tflower. */\n"
_ENDING = "  return kTfLiteOk;\n}\n#endif\n\n#endif\n"
_RESOLVER = "tensorflow/lite/micro/micro_mutable_op_resolver.h"
# The resolver's methods are the operators' names in camel case, but for these.
_METHODS = {
    "batch_matmul": "BatchMatMul", "cumsum": "CumSum", "padv2": "PadV2",
    "unidirectional_sequence_lstm": "UnidirectionalSequenceLSTM",
}  # fmt: skip


def is_own(path: str) -> bool:
    """Not if the user has since added to either end."""
    return has_ends(path, f"{BANNER}#ifndef ".encode(), _ENDING.encode())


def alignment(symbol: str) -> str:
    name = f"{symbol.upper()}_ALIGNED"
    return f"#ifdef __cplusplus\n#define {name} alignas(16)\n#else\n#define {name} _Alignas(16)\n#endif\n"


def opening(module: Module, symbol: str, size: int, arena: int) -> str:
    prefix, main = symbol.upper(), next(iter(module.signatures.values()))
    variables = {op["shared_name"] for op in module.walk() if op.definition is tfl.var_handle}
    lines = [
        f"{BANNER}#ifndef {prefix}_H_\n#define {prefix}_H_\n",
        alignment(symbol),
        f"#define {prefix}_SIZE {size}",
        f"#define {prefix}_ARENA_SIZE {arena} /* bytes, for an arena that is {prefix}_ALIGNED */",
        f"#define {prefix}_VARIABLE_COUNT {len(variables)} /* for MicroResourceVariables::Create */",
    ]
    for side, values in (("INPUT", main.inputs), ("OUTPUT", main.outputs)):
        for index, (name, value) in enumerate(values.items()):
            lines += _tensor(f"{prefix}_{side}_{index}", name, value)
    return "\n".join(lines) + "\n\n"


def _tensor(prefix: str, name: str, value: Value) -> list[str]:
    text = re.sub(r"[^A-Za-z0-9_:.\- ]", lambda found: f"<{ord(found[0]):x}>", name)
    lines = [f"\n/* {text}: {value.type} */", f"#define {prefix}_ELEMENTS {value.type.size}"]
    if isinstance(dtype := value.dtype, QuantizedType):
        lines.append(f"#define {prefix}_SCALE {dtype.scale[0]:.9e}f")
        lines.append(f"#define {prefix}_ZERO_POINT ({dtype.zero_point[0]})")
    return lines


def declaration(symbol: str) -> str:
    array = f"const unsigned char {symbol}_data[{symbol.upper()}_SIZE];"
    return f'#ifdef __cplusplus\nextern "C" {array}\n#else\nextern {array}\n#endif\n'


def methods(module: Module) -> list[str]:
    names = {op.definition.short_name for op in module.walk() if isinstance(op.definition, tfl.Builtin)}
    if (initializer := module.initializer) is not None and initializer.body.first is not initializer.body.last:
        names.add("call_once")
    return sorted(map(method, names))


def method(operator: str) -> str:
    return "Add" + _METHODS.get(operator, operator.title().replace("_", ""))


def closing(module: Module, symbol: str) -> str:
    calls = methods(module)
    return "\n".join([
        "\n#ifdef __cplusplus",
        f'#include "{_RESOLVER}"\n',
        f"using {symbol}_resolver = tflite::MicroMutableOpResolver<{max(len(calls), 1)}>;\n",
        f"inline TfLiteStatus {symbol}_add_ops({symbol}_resolver& resolver) {{",
        *[f"  if (resolver.{call}() != kTfLiteOk) return kTfLiteError;" for call in calls],
        _ENDING,
    ])  # fmt: skip
