"""Quantize trained models with tflower, TFLiteConverter and ai-edge-quantizer, and compare on held-out inputs.

ZOO holds the benchmark SavedModels; microsoft/resnet-50 is added to it if missing. Inputs and the peers' files are
kept in WORK, so that a second run repeats only tflower's part. Needs scikit-image, scikit-learn, transformers and
Debian's pocketsphinx-testdata; ai-edge-quantizer needs an environment of its own.

With --speed it only times whole conversions, the peers' too, on a few of the models.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path

import numpy as np
import quantization_inputs as real
from measure import TFLOWER, geometric_mean, latencies, print_header, print_row, process

PEER = Path(__file__).with_name("peer_quantize.py")
IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# By model, its inputs: a dict by name, or one array.
TEXT = {
    "minilm": lambda held: real.sentences(held, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert_base": lambda held: real.sentences(held, "bert-base-uncased"),
}
VISION_AND_AUDIO = {
    "resnet50_trained": lambda held: real.planes(held, *IMAGENET),
    "vit_base": lambda held: real.planes(held, 0.5, 0.5),
    "h5_resnet8": lambda held: real.crops(held, 32, 32),
    "sm_cifar": lambda held: real.crops(held, 32, 32),
    "gd_fsrcnn_x2": lambda held: real.crops(held, 96, 96, "L") / 255,
    "h5_mtcnn_12net": lambda held: real.crops(held, 96, 96) / 128 - 1,
    "h5_emotion_mini_xception": lambda held: real.faces(held, 64) * 2 - 1,
    "keras3_mnist_cnn": real.digits,
    "sm_kws_ds_cnn": lambda held: real.cepstra(held, 320)[..., None],
    "h5_streaming_wakeword": lambda held: real.mel_energies(held, 30)[:, None, :, None],
    "sm_basic_pitch": lambda held: real.speech(held, 43844)[:, None, :, None],
}
# The rest of the zoo, most of it with random weights, is only timed.
TIMED = {
    **dict.fromkeys(
        ["mobilenet_v2", "resnet50", "efficientnet_b0", "convnext_tiny"], lambda held: real.crops(held, 224, 224) / 28
    ),
    "distilgpt2": lambda held: real.sentences(held, "distilgpt2", 64),
    "lstm": lambda held: np.random.default_rng(held).integers(0, 5000, (real.COUNT, 1, 64), np.int32),
    "mlp": lambda held: np.random.default_rng(held).uniform(0, 9, (real.COUNT, 1, 32)).astype(np.float32),
}
INPUTS = TEXT | VISION_AND_AUDIO | TIMED
MODES = ["float", "float16", "dynamic", "int4", "int8", "int16x8"]
PEERS = {"converter": "TFLiteConverter", "quantizer": "ai-edge-quantizer"}
# For --speed: by model, the modes in which the peers run too.
RACED = {
    "h5_resnet8": ["int8"],
    "mobilenet_v2": ["dynamic", "int8"],
    "minilm": ["dynamic", "int8"],
    "resnet50_trained": ["int8"],
    "bert_base": [],
}


def export_trained_resnet(path):
    import tensorflow as tf
    from transformers import TFResNetForImageClassification

    root = tf.Module()
    root.model = TFResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    pixels = tf.TensorSpec((1, 3, 224, 224), name="pixel_values")
    serve = tf.function(lambda x: {"y": root.model(pixel_values=x).logits}, input_signature=[pixels])
    tf.saved_model.save(root, path, signatures=serve.get_concrete_function())


class Runner:
    """Floats in and out, whatever the file's own types."""

    def __init__(self, path, names):
        from ai_edge_litert.interpreter import Interpreter

        self.interpreter = Interpreter(str(path), num_threads=1)
        inputs = self.interpreter.get_input_details()
        self.inputs = {name: next((each for each in inputs if name in each["name"]), inputs[0]) for name in names}
        self.is_allocated = False

    def __call__(self, feed):
        interpreter = self.interpreter
        if not self.is_allocated:
            for name, details in self.inputs.items():
                interpreter.resize_tensor_input(details["index"], feed[name].shape)
            interpreter.allocate_tensors()
            self.is_allocated = True
        for name, details in self.inputs.items():
            scale, zero = details["quantization"]
            array = np.clip(np.rint(feed[name] / scale) + zero, -128, 127) if scale else feed[name]
            interpreter.set_tensor(details["index"], array.astype(details["dtype"]))
        interpreter.invoke()
        outputs = [(interpreter.get_tensor(d["index"]), *d["quantization"]) for d in interpreter.get_output_details()]
        return [(array.astype(np.float32) - zero) * (scale or 1) for array, scale, zero in outputs]


class Case:
    def __init__(self, name, places):
        self.name, self.places, self.folder = name, places, places.work / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.model, self.flags = places.zoo / name, []
        if name == "resnet50_trained" and not self.model.exists():
            export_trained_resnet(self.model)
        if not self.model.exists():
            about = json.loads((places.corpus / name / "case.json").read_text())
            self.model = places.corpus / name / about["model"]
            if about["format"] == "graphdef":
                self.flags = ["--output", *about["outputs"], "--input", f"{about['inputs'][0]}=1x96x96x1"]
        self.samples, self.held_out = self.folder / "calibration.npz", self.folder / "held_out.npz"

    def prepare(self):
        from ai_edge_litert.interpreter import Interpreter

        self.convert("float")
        if not self.held_out.exists():
            names = Interpreter(str(self.path("float"))).get_signature_list()["serving_default"]["inputs"]
            for held, path in enumerate([self.samples, self.held_out]):
                arrays = INPUTS[self.name](held)
                np.savez(path, **(arrays if isinstance(arrays, dict) else {names[0]: arrays}))

    def path(self, mode, peer=None):
        return self.folder / (f"{peer}_{mode}.tflite" if peer else f"{mode}.tflite")

    def convert(self, mode, peer=None):
        """Its cost, or None if it fails."""
        self.path(mode, peer).unlink(missing_ok=True)
        if peer:
            python = self.places.quantizer_python if peer == "quantizer" else sys.executable
            model = self.path("float") if peer == "quantizer" else self.model
            return process(python, PEER, peer, mode, model, self.samples, self.path(mode, peer))
        flags = [] if mode == "float" else ["--quantize", mode]
        flags += ["--calibration", self.samples] if mode in ("int8", "int16x8") else []
        return process(TFLOWER, "convert", self.model, *self.flags, *flags, "-o", self.path(mode))

    def compare(self, paths):
        """For the float file and then each other that exists and runs: bytes, milliseconds and errors."""
        arrays = dict(np.load(self.held_out))
        feeds = [dict(zip(arrays, sample, strict=True)) for sample in zip(*arrays.values(), strict=True)]
        feeds = feeds[:4] if self.name in TIMED else feeds
        rows, runners, expected = {}, [], None
        for label, path in {"float": self.path("float"), **paths}.items():
            if not path.exists():
                continue
            try:
                runner = Runner(path, arrays)
                outputs = [np.array(output) for output in zip(*map(runner, feeds), strict=True)]
            except RuntimeError as error:
                print(f"{path}: {error}", file=sys.stderr)
                continue
            expected = expected or outputs
            rows[label] = {"bytes": path.stat().st_size, "error": worst_error(outputs, expected)}
            if self.name in TEXT:
                rows[label]["cosine"] = token_cosine(outputs[0], expected[0], arrays["attention_mask"])
            runners.append(runner.interpreter.invoke)
        for row, milliseconds in zip(rows.values(), latencies(runners, 1.0), strict=True):
            row["ms"] = milliseconds
        return rows


def worst_error(outputs, expected):
    """The RMS error relative to float. The converter reorders outputs, so each is paired with the nearest."""
    return max(
        min(float(np.linalg.norm(got - want) / np.linalg.norm(want)) for got in outputs if got.shape == want.shape)
        for want in expected
    )


def token_cosine(got, want, mask):
    cosines = (got * want).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(want, axis=-1)
    return float(cosines[mask == 1].mean())


def print_table(title, results, labels, columns):
    print(f"\n{title}; each cell is {' / '.join(labels)}\n")
    print_header("model", *columns.values())
    for name, rows in results.items():
        cells = [[rows.get(label, {}).get(key) for label in labels] for key in columns]
        print_row(name, *[" / ".join("-" if each is None else f"{each:.3g}" for each in cell) for cell in cells])


def report(results):
    for rows in results.values():
        for row in rows.values():
            row["share"] = 100 * row["bytes"] / rows["float"]["bytes"]
            row["speed"] = row["ms"] / rows["float"]["ms"]
    columns = {"error": "error", "ms": "latency, ms", "share": "% of float size"}
    int8, dynamic = ["int8", "converter int8", "quantizer int8"], ["dynamic", "converter dynamic", "quantizer dynamic"]
    text, seen = ({name: results[name] for name in group if name in results} for group in (TEXT, VISION_AND_AUDIO))
    print_table("int8", text, int8, {"cosine": "token cosine", **columns})
    print_table("int8", seen, int8, columns)
    for peer in int8[1:]:
        ratios = [rows["int8"]["error"] / rows[peer]["error"] for rows in seen.values() if {peer, "int8"} <= set(rows)]
        if ratios:
            print(f"\nerror against {peer}: {geometric_mean(ratios):.2f} in geometric mean, {max(ratios):.2f} at worst")
    zoo = {name: rows for name, rows in results.items() if "dynamic" in rows}
    print_table("dynamic", {name: rows for name, rows in zoo.items() if dynamic[1] in rows}, dynamic, columns)
    print_table("against float", zoo, ["dynamic", "int8"], {"speed": "latency as a share of float's"})


def compare(places):
    results = {}
    for name in places.names or INPUTS:
        case, paths = Case(name, places), {}
        case.prepare()
        for mode in ["int8", *["dynamic"] * (places.zoo / name).exists()]:
            case.convert(mode)
            paths[mode] = case.path(mode)
        for mode, peer in itertools.product(peer_modes(name), PEERS):
            path = paths[f"{peer} {mode}"] = case.path(mode, peer)
            if not path.exists():
                case.convert(mode, peer)
        results[name] = case.compare(paths)
    report(results)


def race(places):
    def cell(cost):
        return "-" if cost is None else f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"

    raced = []
    print_header("model", *MODES)
    for name in places.names or RACED:
        case = Case(name, places)
        case.prepare()
        costs = {mode: case.convert(mode) for mode in MODES}
        print_row(name, *map(cell, costs.values()))
        raced += [(case, mode, costs[mode]) for mode in RACED.get(name, ["int8"])]
    print()
    print_header("model", "mode", *PEERS.values(), "tflower is faster by")
    for case, mode, ours in raced:
        costs = [case.convert(mode, peer) for peer in PEERS]
        ratios = [f"{cost.seconds / ours.seconds:.1f}x" if cost and ours else "-" for cost in costs]
        print_row(case.name, mode, *map(cell, costs), " / ".join(ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for place in ("zoo", "corpus", "work", "quantizer_python"):
        parser.add_argument(place, type=Path, metavar=place.upper())
    parser.add_argument("names", nargs="*", metavar="MODEL")
    parser.add_argument("--speed", dest="run", action="store_const", const=race, default=compare)
    places = parser.parse_args()
    places.run(places)


def peer_modes(name):
    return ["int8"] * (name not in TIMED or name == "mobilenet_v2") + ["dynamic"] * (name in ("minilm", "mobilenet_v2"))


if __name__ == "__main__":
    main()
