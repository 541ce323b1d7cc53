"""A whole Keras file as a module with one signature."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tflower.errors import InvalidModel, TflowerError, Unsupported, UsageError
from tflower.ir import Builder, Function, Module, Problem, Type, UnsupportedModel, Value
from tflower.ir.module import DEFAULT_KEY
from tflower.ir.rewrite import is_dead
from tflower.ir.types import narrowest
from tflower.options import ReadOptions, Sizes
from tflower.readers.keras import files, layers
from tflower.readers.keras.config import expecting, flatten, refs_in
from tflower.readers.keras.graph import Graph, Input, Key
from tflower.readers.keras.layer import JOB, Layer
from tflower.readers.keras.reading import Reading
from tflower.readers.keras.registry import MODELS


def read(path: str, options: ReadOptions) -> Module:
    if unknown := [key for key in options.signatures if key != DEFAULT_KEY]:
        raise UsageError(f"there is no signature {unknown[0]!r}: a Keras model has only {DEFAULT_KEY}")
    with files.opened(path) as saved:
        try:
            with expecting("a model"):
                return _module(Layer(saved.spec, Reading(saved)), options)
        except RecursionError:
            raise InvalidModel(f"the configuration in {path} is nested too deeply") from None


def _module(model: Layer, options: ReadOptions) -> Module:
    if model.kind not in MODELS:
        raise TflowerError(
            f"the model is of the class {model.kind!r}, whose code is not in the file. Export a SavedModel "
            "(model.export) and convert that, or give the live model to tflower.lite.TFLiteConverter.from_keras_model."
        )
    graph, reading = Graph(model), model.reading
    order = graph.schedule([_call_for(name, graph) for name in options.outputs] or graph.output_keys)
    if problems := list(_problems(dict.fromkeys(graph.calls[key].layer for key in order if key in graph.calls))):
        raise UnsupportedModel(JOB, problems)
    declared = {each.name for each in graph.inputs}
    for name in options.inputs.keys() - declared:
        _call_for(name, graph)
    shapes = {name: sizes for name, sizes in options.inputs.items() if name in declared}
    types = _input_types(graph.inputs, shapes, order if options.outputs else None)
    module = Module()
    function = module.add(Function(DEFAULT_KEY, types.values()))
    inputs = dict(zip(types, function.body.arguments, strict=True))
    for name, value in inputs.items():
        value.name, reading.results[name] = name, [value]
    with Builder(function.body), np.errstate(all="ignore"):  # as in Keras, a number too large for a dtype is infinite
        resolve = graph.run(order, inputs)
    if missing := [name for name in options.outputs if name not in reading.results]:
        raise UsageError(f"the model has no layer {missing[0]!r}")
    if options.outputs:
        outputs = [(name, value) for name in options.outputs for value in reading.results[name]]
    else:
        outputs = [(ref.layer, value) for ref in refs_in(graph.outputs) for value in flatten(resolve(ref))]
    function.finish([value for _, value in outputs])
    if len(shapes) < len(options.inputs):
        inputs = _cut(function, inputs, options.inputs, reading)
    function.export(DEFAULT_KEY, list(inputs), _distinct([name for name, _ in outputs]))
    reading.finish(module)
    return module


def _cut(
    function: Function, inputs: dict[str, Value], wanted: Mapping[str, Sizes | None], reading: Reading
) -> dict[str, Value]:
    """Make inputs of the results of some layers. Returns those, then the model's own that are still needed."""
    made = {}
    for name, sizes in wanted.items():
        if name in inputs:
            made[name] = inputs[name]
            continue
        if len(results := reading.results.get(name, [])) != 1:
            raise UsageError(
                f"the model cannot be cut at {name!r}: the outputs must need it, and it must give one tensor"
            )
        try:
            type = narrowest(results[0].type, Type.of(results[0].dtype, sizes))
        except InvalidModel:
            raise UsageError(f"the layer {name!r} gives {results[0].type}; only its unknown sizes can be set") from None
        made[name] = Value(Type.of(type.dtype, type.sizes))
        made[name].name = name
        results[0].replace_uses(made[name])
    function.body.arguments += [value for name, value in made.items() if name not in inputs]
    for op in reversed(list(function.body)):
        if is_dead(op):
            op.erase()
    made |= {name: value for name, value in inputs.items() if value.uses}
    function.body.arguments = list(made.values())
    return made


def _call_for(name: str, graph: Graph) -> Key:
    """The first call of a layer, or of the nested model that a path such as `backbone/conv1` leads into."""
    names = [*[each.name for each in graph.inputs], *[layer for layer, number in graph.calls if not number]]
    found = name if name in names else next((each for each in names if name.startswith(f"{each}/")), None)
    if found is None:
        from difflib import get_close_matches

        close = get_close_matches(name, names)
        raise UsageError(f"the model has no layer {name!r}" + f"; the nearest are {close}" * bool(close))
    return found, 0


def _problems(used: Iterable[Layer]) -> Iterator[Problem]:
    for outer in used:
        for layer in outer.family():
            try:
                layers.check(layer)
            except Unsupported as error:
                yield Problem(layer.location, error.reason, error.advice)


def _input_types(
    inputs: Sequence[Input], shapes: Mapping[str, Sizes | None], needed: Sequence[Key] | None
) -> dict[str, Type]:
    by_name = {each.name: each for each in inputs}
    if len(shapes) == len(by_name):
        by_name = {name: by_name[name] for name in shapes}
    types = {}
    for name, declared in by_name.items():
        if needed is not None and (name, 0) not in needed and name not in shapes:
            continue
        if declared.config.get("sparse") or declared.config.get("ragged") or "type_spec" in declared.config:
            raise TflowerError(f"the input {name!r} is sparse, ragged or composite; only dense inputs are supported")
        given = shapes.get(name)
        if given is None and declared.sizes is None:
            raise TflowerError(f"the file does not give the input's shape. Give it with --input {name}=1x28x28.")
        if given is not None and declared.sizes is not None and len(given) != len(declared.sizes):
            raise UsageError(f"the input {name!r} has {len(declared.sizes)} dimensions, not {len(given)}")
        types[name] = Type.of(declared.dtype, declared.sizes if given is None else given)
    return types


def _distinct(names: Sequence[str]) -> list[str]:
    """Further outputs of one layer are `name_1`, `name_2`, as in Keras 2."""
    taken: dict[str, None] = {}
    reserved, counts = set(names), dict.fromkeys(names, 0)
    for name in names:
        unique = name
        while unique in taken or (unique != name and unique in reserved):
            counts[name] += 1
            unique = f"{name}_{counts[name]}"
        taken[unique] = None
    return list(taken)
