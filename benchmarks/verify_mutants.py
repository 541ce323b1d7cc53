"""Count how many damaged .tflite files `tflower verify` notices.

    python benchmarks/verify_mutants.py CORPUS [GLOB]... [--mutants N] [--seed N] [--quantize MODE]

CORPUS has a folder for each model, with case.json and the recorded inputs in io.npz. Each model is converted, and each
mutant has one weight tensor or one option of one op changed. `verify` gets the source and the mutant, and no inputs.

Which mutants count is decided without tflower: LiteRT runs the mutant and the undamaged file on the recorded inputs and
on 48 others of many scales. A mutant counts if both run and an output differs by more than the corpus allows, which is
1e-3 of the value plus 1e-4, unless case.json says otherwise. Mutants that LiteRT refuses are too easy to count.
Inputs are left out if the undamaged file does not answer them twice alike, as under dropout, or takes seconds on them.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tflower

SCALES = (1e-3, 0.03, 0.3, 1, 3, 30, 255, 1e3)
NUMBERS = {getattr(schema.TensorType, name.upper()): name for name in
           ("float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64")}  # fmt: skip
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
# Each gets the elements, their RMS and a generator.
DAMAGES = {
    "zeroed": lambda x, size, rng: x * 0,
    "negated": lambda x, size, rng: -x,
    "shuffled": lambda x, size, rng: rng.permutation(x),
    "5% larger": lambda x, size, rng: x * 1.05,
    "10% noise": lambda x, size, rng: x + rng.normal(0, size / 10, x.shape),
    "last eighth zeroed": lambda x, size, rng: np.where(np.arange(x.size) < x.size * 7 // 8, x, 0),
    "one element": lambda x, size, rng: x + 3 * size * (np.arange(x.size) == rng.integers(x.size)),
}


def load(folder):
    """The model, its recorded inputs, and the case's own description."""
    case = json.loads((folder / "case.json").read_text())
    recorded = np.load(folder / "io.npz")
    arrays = {name: recorded[f"in{index}"] for index, name in enumerate(case["inputs"])}
    reading = {"signatures": case.get("signature"), "tags": case.get("tags")}
    if "checkpoint" in case:
        reading["checkpoint"] = folder / case["checkpoint"]
    if case["format"] in ("graphdef", "graphdef_text", "metagraph"):
        reading |= {"inputs": {name: array.shape for name, array in arrays.items()}, "outputs": case["outputs"]}
    model = tflower.load(folder / case["model"], **reading)
    names = model.signature().inputs
    return model, arrays if arrays.keys() == names.keys() else dict(zip(names, arrays.values(), strict=True)), case


def probes(recorded, rng):
    """The recorded inputs, then others. One of a few elements beside others is a setting, and changes half the time."""
    yield recorded
    for scale in SCALES * 6:
        kind, feed = rng.integers(3), {}
        for name, array in recorded.items():
            is_setting = array.size <= 3 and len(recorded) > 1
            if array.dtype.kind in "SU" or not array.size or (is_setting and rng.random() < 0.5):
                other = array
            elif array.dtype.kind == "f":
                other = scale * [array, rng.random(array.shape), rng.standard_normal(array.shape)][kind]
            else:
                other = rng.integers(int(array.min()), int(array.max()) + 1, array.shape)
            feed[name] = np.asarray(other).astype(array.dtype)
        yield feed


def outputs(path, key, feeds):
    """What one interpreter gives for each feed in turn, or None where it fails."""
    runner = Interpreter(str(path)).get_signature_runner(key)
    for feed in feeds:
        try:
            yield runner(**feed)
        except (RuntimeError, ValueError):
            yield None


def is_repeatable(path, key, feed):
    return effect(path, key, [feed], list(outputs(path, key, [feed])), None) == "same"


def effect(path, key, feeds, expected, tolerance):
    found = "refused"
    for got, want in zip(outputs(path, key, feeds), expected, strict=True):
        for name in want if got is not None and want is not None else ():
            a, b = got[name], want[name]
            if a.shape != b.shape:
                return "differs"
            if b.dtype.kind in "fc":
                allowed = tolerance or (1e-2 if b.dtype == np.float16 else 1e-3)
                is_close = np.allclose(a, b, allowed, allowed / 10, equal_nan=True)
            else:
                is_close = np.abs(a.astype(int) - b).max() <= tolerance if tolerance else np.array_equal(a, b)
            if not is_close:
                return "differs"
            found = "same"
    return found


def verdict(model, path):
    try:
        tflower.verify(model, path)
    except tflower.TflowerError:
        return "noticed"
    return "missed"


def apart(function, *arguments, seconds=120):
    """The result, or None if the call crashes or hangs, as a damaged file may make a runtime do."""

    def child():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sender.send(function(*arguments))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def weight_sites(file):
    """Constants of floats, quantized ones, and tables of integers. Shorter lists of integers are shapes and axes."""
    for graph in file.subgraphs:
        for tensor in graph.tensors:
            buffer = file.buffers[tensor.buffer]
            if buffer.data is not None and len(buffer.data) and tensor.type in NUMBERS:
                array = np.frombuffer(bytes(buffer.data), NUMBERS[tensor.type])
                is_quantized = tensor.quantization is not None and tensor.quantization.scale is not None
                if array.dtype.kind == "f" or is_quantized or array.size > 16:
                    yield tensor.name.decode(), buffer, array


def option_sites(file):
    for graph in file.subgraphs:
        for op in graph.operators:
            code = file.operatorCodes[op.opcodeIndex]
            for field, value in vars(op.builtinOptions).items() if op.builtinOptions else ():
                if isinstance(value, int | float):
                    yield OP_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)], op.builtinOptions, field


def mutants(data, count, rng):
    """Yields what was damaged, and the file's bytes: up to `count` mutants of weights, and as many of options."""
    file = schema.ModelT.InitFromPackedBuf(data, 0)

    def packed(owner, field, value):
        before = getattr(owner, field)
        setattr(owner, field, value)
        builder = flatbuffers.Builder(len(data))
        builder.Finish(file.Pack(builder), b"TFL3")
        setattr(owner, field, before)
        return bytes(builder.Output())

    sites = [(site, damage) for site in weight_sites(file) for damage in DAMAGES]
    for index in rng.permutation(len(sites))[:count]:
        (name, buffer, array), damage = sites[index]
        wide = array.astype(float)
        changed = DAMAGES[damage](wide, np.sqrt(np.mean(np.square(wide))) or 0.1, rng)
        if array.dtype.kind != "f":
            changed = np.clip(np.rint(changed), np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
        yield "weights", f"{name}[{array.size}] {damage}", packed(buffer, "data", changed.astype(array.dtype).view("B"))
    sites = list(option_sites(file))
    for index in rng.permutation(len(sites))[:count]:
        name, options, field = sites[index]
        old = getattr(options, field)
        if isinstance(old, bool):
            new = not old
        elif isinstance(old, float):
            new = old * 1.5 or 0.5
        elif field == "fusedActivationFunction":
            new = int(rng.choice([each for each in (0, 1, 2, 3) if each != old]))
        else:
            new = old ^ 1 if field in ("padding", "mode") else old + 1
        yield "options", f"{name} {field} {old} -> {new}", packed(options, field, new)


def measure(folder, scratch, arguments):
    counts, rng = Counter(), np.random.default_rng([arguments.seed, zlib.crc32(folder.name.encode())])
    right, damaged = scratch / "right.tflite", scratch / "damaged.tflite"
    try:
        model, recorded, case = load(folder)
        quantizing = {"quantize": arguments.quantize, "calibration": [recorded]} if arguments.quantize else {}
        tflower.convert(model, right, narrow_float64=True, **quantizing)
    except (tflower.TflowerError, FileNotFoundError):
        return Counter({"models that do not convert": 1})
    if apart(verdict, model, right) != "missed":
        print(f"false alarm  {folder.name}", flush=True)
        return Counter({"false alarms": 1})
    key, feeds = model.signature().key, list(probes(recorded, rng))
    feeds = [feed for feed in feeds if apart(is_repeatable, right, key, feed, seconds=3)]
    expected = apart(lambda: list(outputs(right, key, feeds)))
    for kind, what, data in mutants(right.read_bytes(), arguments.mutants, rng):
        damaged.write_bytes(data)
        found = apart(effect, damaged, key, feeds, expected, case.get("tolerance")) or "refused"
        if found == "differs":
            found = apart(verdict, model, damaged) or "crashed or hung"
        if found in ("missed", "crashed or hung"):
            print(f"{found:12} {folder.name}: {what}", flush=True)
        counts[f"{kind} {found}"] += 1
    return counts + Counter({"models": 1})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("globs", nargs="*", default=["*"])
    parser.add_argument("--mutants", type=int, default=6, help="of each kind, for each model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quantize")
    arguments, counts = parser.parse_args(), Counter()
    folders = sorted({path.parent for glob in arguments.globs for path in arguments.corpus.glob(f"{glob}/case.json")})
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        for folder in folders:
            counts += measure(folder, Path(scratch), arguments)
            print(folder.name, end="\r", file=sys.stderr)
    for name, count in sorted(counts.items()):
        print(f"{count:6} {name}")
    noticed, missed, crashed = (
        counts[f"weights {end}"] + counts[f"options {end}"] for end in ("noticed", "missed", "crashed or hung")
    )
    total = noticed + missed + crashed
    print(f"noticed {noticed} of {total} ({noticed / max(total, 1):.1%}), with {counts['false alarms']} false alarms")


if __name__ == "__main__":
    main()
