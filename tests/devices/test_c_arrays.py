import re
import shutil
import subprocess

import pytest

import tflower
from tests.devices.running import Micro, model_of
from tests.devices.test_profiles import classifier
from tflower.dialects import tfl
from tflower.targets.c import header
from tflower.targets.tflite.profiles import micro

# Enough of the real resolver's interface to compile against.
RESOLVER = """
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
namespace tflite {
template <unsigned capacity> struct MicroMutableOpResolver {
  unsigned count = 0;
  TfLiteStatus Add() { return ++count <= capacity ? kTfLiteOk : kTfLiteError; }
  %s
};
}
"""
METHODS = "AddAdd AddConv2D AddDepthwiseConv2D AddFullyConnected AddMaxPool2D AddMean AddSoftmax"
MAIN = """
#include <stdint.h>
#include <stdio.h>
#include "2 cats.h"
int main(void) {
#ifdef __cplusplus
  model_2_cats_resolver resolver;
  if (model_2_cats_add_ops(resolver) != kTfLiteOk || resolver.count != 7) return 1;
#endif
  fwrite(model_2_cats_data, 1, sizeof model_2_cats_data, stdout);
  fprintf(stderr, "%d", MODEL_2_CATS_ARENA_SIZE);
  return (uintptr_t)model_2_cats_data % 16;
}
"""


@pytest.mark.parametrize(("suffix", "compiler"), [(".cc", "c++"), (".c", "cc"), (".h", "c++"), (".h", "cc")])
def test_array_compiles_to_the_file_for_micro(suffix, compiler, tmp_path):
    if shutil.which(compiler) is None:
        pytest.skip(f"no {compiler}")
    model = model_of(classifier, [None, 8, 8, 3])
    model.module.signatures["main"].export("main", ["x */ #error\n??/\\"], ["\u00e9/*"])
    tflower.convert(model, tmp_path / "plain.tflite", profile="micro")
    tflower.convert(model, tmp_path / f"2 cats{suffix}")
    stub = tmp_path / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    stub.parent.mkdir(parents=True)
    stub.write_text(RESOLVER % "".join(f"TfLiteStatus {name}() {{ return Add(); }}\n" for name in METHODS.split()))
    main = tmp_path / ("main.cc" if compiler == "c++" else "main.c")
    main.write_text(MAIN)
    sources = [main.name, *[f"2 cats{suffix}"] * (suffix != ".h")]
    subprocess.run([compiler, "-Wall", "-Werror", "-pedantic", "-I.", *sources, "-o", "main"], cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "main"], capture_output=True, check=True)
    assert done.stdout == (tmp_path / "plain.tflite").read_bytes()
    Micro(tmp_path / "plain.tflite", arena=int(done.stderr))


def test_every_kernel_has_a_method_in_the_real_resolver():
    """The runtime's binary keeps the names of the kernels that its own resolver registers."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro._runtime")
    with open(runtime.__file__, "rb") as file:
        registered = set(re.findall(rb"Register_([A-Z0-9_]+?)E?v", file.read()))
    names = {each.short_name for each in tfl.BY_CODE.values()}
    assert micro.KERNELS.keys() <= names
    assert {name for name in micro.KERNELS if name.upper().encode() not in registered} == set()
    assert header.method("l2_pool_2d") == "AddL2Pool2D"
