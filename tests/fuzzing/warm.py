"""What every worker needs, imported once in the process that they are forked from."""

import gc

import tests.fuzzing.mutants  # noqa: F401
import tflower.readers.keras
import tflower.readers.saved_model
import tflower.readers.stablehlo
import tflower.readers.tflite
import tflower.targets.onnx
import tflower.targets.tflite  # noqa: F401

gc.freeze()  # so that no worker's collector copies it all
