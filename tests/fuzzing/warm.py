"""What every worker needs, imported once in the process that they are forked from."""

import gc
from importlib import import_module

for name in "dialects.tf.specialized readers.saved_model readers.keras readers.tflite readers.stablehlo targets.tflite targets.onnx".split():  # noqa: SIM905
    import_module(f"tflower.{name}")
import_module("tests.fuzzing.mutants")
gc.freeze()
