"""One layer of the model: what its body can ask for, and what Keras does around every call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from tflower.dialects import tf
from tflower.errors import MALFORMED, InvalidModel, TflowerError, Unsupported
from tflower.ir import (
    Block,
    Builder,
    Dim,
    DType,
    Location,
    Problem,
    Tensor,
    Type,
    UnsupportedModel,
    Value,
    const,
    dtypes,
)
from tflower.readers.keras.config import Spec, class_of, dtype_named, expecting, flatten, map_leaves
from tflower.readers.keras.reading import Reading
from tflower.readers.keras.registry import BUILT_IN, CUSTOM, MODELS, OPERATION, Body, body_for, is_layer, is_operation
from tflower.readers.keras.weights import Request

JOB = "read this Keras model"
MOST_DEPTH = 32
MOST_CALLS = 100_000
_LONGEST_QUOTE = 300  # characters of a config in a message

# Options that only training, initialisation or scheduling look at, and those that every layer has.
_IDLE_SUFFIXES = ("_initializer", "_regularizer", "_constraint")
_IDLE_OPTIONS = frozenset([
    "name", "trainable", "dtype", "autocast", "batch_input_shape", "input_dtype", "seed", "rng_type", "dropout",
    "recurrent_dropout", "unit_forget_bias", "implementation", "unroll", "use_cudnn", "lora_rank", "lora_alpha",
    "flash_attention",
])  # fmt: skip
_NESTED_LISTS = ("layers", "cells")
_NESTED = ("layer", "backward_layer", "cell", "activation", "recurrent_activation")
_FIRST_ARGUMENTS = ("inputs", "x", "sequences", "query", "data")

running: ContextVar[Layer] = ContextVar("layer")  # the one whose body is being built


class Layer:
    """name, kind: its name and its class in Keras.
    version:    that of the Keras that wrote it, such as (3, 8). `generation` is its first number.
    mask:       during a call, the mask that Keras would pass, in the structure of the first argument.
    """

    def __init__(self, spec: Spec, reading: Reading, parent: Layer | None = None, place: str = "") -> None:
        if not is_layer(spec):
            raise InvalidModel("the configuration does not give a class_name and a config for the model")
        config = spec["config"]
        self.spec, self.reading, self.place = spec, reading, place
        self.config: dict[str, Any] = {"layers": config} if isinstance(config, list) else dict(config)
        self.kind: str = class_of(spec)
        self.name = str(spec.get("name") or self.config.get("name", ""))
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.path: str = self.name  # the outermost model's name is no part of its layers' paths
        if parent is not None:
            self.path = reading.distinct_path(f"{parent.path}/{self.name}" if parent.depth else self.name)
        self.location = Location(self.path, self.kind)
        self.version, self.generation = reading.saved.version, reading.saved.version[0]
        self.trainable = bool(self.config.get("trainable", True))
        self.is_frozen: bool = not self.trainable or (parent is not None and parent.is_frozen)
        self.mask: Any = None
        self.requests: list[Request] = []
        self.sublayers: list[Layer] = []
        if self.depth > MOST_DEPTH:
            raise InvalidModel(f"its layers are nested more than {MOST_DEPTH} deep")
        with expecting(f"the layers inside {self.name!r}"):
            if "shared_object_id" in spec:
                reading.shared[spec["shared_object_id"]] = self
            self._adopt_sublayers()

    def _adopt_sublayers(self) -> None:
        """Replace the specs of layers in the config by Layers, in the order in which Keras saves them."""
        config, shared = self.config, self.reading.shared
        if self.kind == "Bidirectional" and not config.get("backward_layer"):
            forward = config["layer"]["config"]
            backward = {"go_backwards": not forward.get("go_backwards"), "name": f"backward_{forward.get('name')}"}
            config["backward_layer"] = {"class_name": config["layer"]["class_name"], "config": forward | backward}
        for key in _NESTED_LISTS:
            if isinstance(config.get(key), list | tuple) and all(map(is_layer, config[key])):
                config[key] = self._members(f"{self.place}/{key}", config[key])
                self.sublayers += config[key]
        for key in _NESTED:
            if is_layer(spec := config.get(key)):
                attribute = "forward_layer" if (self.kind, key) == ("Bidirectional", "layer") else key
                known = shared.get(spec.get("shared_object_id"))  # type: ignore[union-attr]
                config[key] = known or Layer(config[key], self.reading, self, f"{self.place}/{attribute}")
                self.sublayers.append(config[key])

    def _members(self, container: str, specs: Sequence[Spec]) -> list[Layer]:
        """A layer may come twice. Only in a model is that so whenever its name does."""
        members: list[Layer] = []
        by_name: dict[str, Layer] = {}
        place_of = self.reading.saved.weights.placer(container)
        for spec in specs:
            name = spec.get("name") or spec["config"].get("name")
            known = by_name.get(name) or self.reading.shared.get(spec.get("shared_object_id", -1))
            place = "" if is_operation(spec, self.generation) else place_of(class_of(spec), known is not None)
            members.append(known or Layer(spec, self.reading, self, place))
            if name and self.kind in MODELS:
                by_name[name] = members[-1]
        return members

    def family(self) -> Iterator[Layer]:
        """This layer and all those inside it, each once."""
        seen, stack = set(), [self]
        while stack:
            if (layer := stack.pop()) not in seen:
                seen.add(layer)
                yield layer
                stack += reversed(layer.sublayers)

    @cached_property
    def dtype(self) -> DType:
        """The type that it computes in."""
        policy = self.config.get("dtype") or "float32"
        with expecting("its dtype"):
            name = policy if isinstance(policy, str) else str(policy["config"].get("name") or policy["class_name"])
        if "_from_" in name or name.endswith(("Policy", "Map")):
            raise Unsupported(
                "its weights were quantized by Keras", "Save the float model, and convert it with --quantize."
            )
        return dtype_named(name.removeprefix("mixed_").removesuffix("_with_float32_vars").replace("_infer", "float32"))

    @property
    def float_dtype(self) -> DType:
        """Old files give the first layer the dtype of the model's input, which may be an integer."""
        dtype = self.dtype
        return dtype if dtype.is_float else dtypes.float32

    def weight(
        self, name: str, shape: Sequence[Dim], *, trainable: bool = True, dtype: DType | None = None, within: str = ""
    ) -> Value:
        """The next weight, in the layer's dtype unless one is given.

        `within` is the path of Python attributes to the inner layer that owns it, such as "cell".
        """
        request, dtype = Request(name, shape, trainable, within), dtype or self.float_dtype
        tensor = self._stored(request)
        if tensor is None:
            return Value(Type(dtype, shape))
        stored = const(tensor)
        stored.name = "/".join(filter(None, [self.path, within, name]))
        if self.is_frozen or not trainable:
            self.reading.untrainable[stored.name] = None
        return tf.cast(stored, dtype)

    def unused_weight(self, name: str) -> None:
        """Pass over a weight that only training needs."""
        self._stored(Request(name, None, False, ""))

    def _stored(self, request: Request) -> Tensor | None:
        """None while the weights are only being counted, and for an unused one that is absent."""
        weights = self.reading.saved.weights
        position = weights.position(self, request.within)
        self.requests.append(request)
        if self.reading.surveying:
            return None
        stored = weights.stored(self, request.within)
        if position >= len(stored):
            if request.shape is None:
                return None
            raise InvalidModel(f"the file lacks its weight {request.name!r}")
        if not request.fits(stored[position]):
            wanted = Type(stored[position].dtype, request.shape)
            raise InvalidModel(f"its weight {request.name!r} is {stored[position]}, but its input needs {wanted}")
        return stored[position]

    def predates(self, release: tuple[int, int], topic: str) -> bool:
        """Whether the file is older than a release of Keras 3 that changed `topic`. The user is told if it is."""
        if (3, 0) <= self.version < release:
            self.reading.note_change(self.path, topic)
        return self.version < release

    @property
    def is_training(self) -> bool:
        """Whether the model calls it with training=True. Until Keras 3.16, `predict` overrode that."""
        return self.reading.training and (self.generation == 2 or not self.predates((3, 16), "training=True"))

    def mask_of(self, x: Any) -> Value | None:
        """The mask that travels with a value, or None."""
        return self.reading.masks.of(x) if isinstance(x, Value) else None

    def masked(self, x: Value, mask: Value | None) -> Value:
        """`x`, with a mask for the layers that follow."""
        return x if mask is None else self.reading.masks.attached(x, mask)

    def masked_sequence(self, x: Value, mask: Value | None) -> Value:
        """Like `masked`, for the recurrent layers and TimeDistributed, which drop their mask since Keras 3.16."""
        if mask is None or self.version >= (3, 16):
            return x
        if self.generation == 3:
            self.reading.note_change(self.path, "masks", if_used=(mask := tf.Identity(mask)))
        return self.masked(x, mask)

    @cached_property
    def body(self) -> Body | None:
        return body_for(self.spec, self.name, self.generation)

    @property
    def is_operation(self) -> bool:
        return self.body is not None and self.body is BUILT_IN[OPERATION]

    @cached_property
    def options(self) -> dict[str, Any]:
        """The part of the config that bears on what the layer computes."""
        if self.kind == "Lambda":
            return dict(self.config.get("arguments") or {})
        body = self.body
        if self.is_operation:  # it reads the config itself
            return {}
        named = (body and body.options) or ()
        return {key: value for key, value in self.config.items() if key in named or not _is_idle(key)}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        reading, builder = self.reading, Builder.current()
        reading.calls += 1
        if reading.calls > MOST_CALLS:
            raise UnsupportedModel(JOB, [Problem(Location(), f"it calls layers more than {MOST_CALLS:,} times")])
        outer_location, was_training = builder.location, reading.training
        builder.location, token = self.location, running.set(self)
        if keywords.get("training") is not None:
            reading.training = bool(keywords["training"])
        try:
            if reading.saved.weights.needs_survey(self) and not reading.surveying:
                self._survey(arguments, keywords)
            return self._call(arguments, keywords)
        except UnsupportedModel:
            raise
        except Unsupported as error:
            raise UnsupportedModel(JOB, [Problem(self.location, error.reason, error.advice)]) from error
        except TflowerError as error:
            raise UnsupportedModel(JOB, [Problem(self.location, str(error))]) from error
        except MALFORMED as error:
            raise UnsupportedModel(JOB, [Problem(self.location, self._misfit(arguments, error))]) from error
        finally:
            running.reset(token)
            builder.location = outer_location
            if self.version < (3, 16):  # since then, `training` holds on for the layers that run later
                reading.training = was_training

    def _misfit(self, arguments: Sequence[Any], error: Exception) -> str:
        if self.body in CUSTOM.values():  # its author wants Python's own words
            return f"its body failed with {type(error).__name__}: {error}"
        types = ", ".join(str(leaf.type) for leaf in flatten(arguments) if isinstance(leaf, Value))
        options = {key: value for key, value in self.config.items() if not _is_idle(key) and key not in _NESTED_LISTS}
        return f"its inputs ({types}) do not fit its options {str(options)[:_LONGEST_QUOTE]}"

    def _survey(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> None:
        """Build the layer once to throw away, to learn which weights it asks for."""
        reading, scratch = self.reading, Block()
        before = reading.results, reading.masks, reading.training
        reading.results, reading.masks, reading.surveying = {}, reading.masks.copy(), True
        with Builder(scratch):
            self._call(arguments, keywords)
        scratch.clear()
        (reading.results, reading.masks, reading.training), reading.surveying = before, False
        reading.saved.weights.distribute(self)

    def _call(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if (body := self.body) is None:  # the only such layer that `layers.check` lets through
            raise InvalidModel("it is an InputLayer, which cannot be called")
        keywords = {key: value for key, value in keywords.items() if key != "training"}
        if not arguments:
            arguments = [keywords.pop(key) for key in _FIRST_ARGUMENTS if key in keywords][:1]
        if body.takes_one_tensor and not (arguments and isinstance(arguments[0], Value)):
            raise Unsupported("it is called with something other than one tensor")
        given = keywords.pop("mask", None) if body.takes_mask else None
        carried = map_leaves(self.mask_of, arguments[0]) if arguments and not _has_value(given) else given
        # Keras 3 only fills in `mask` when a single argument holds tensors.
        is_alone = not (self.generation == 3 and _has_value([arguments[1:], keywords]))
        self.mask = carried if _has_value(given) or (is_alone and _has_value(carried)) else None
        if body.autocast and self.config.get("autocast", True):
            arguments, keywords = map_leaves(self._autocast, (arguments, keywords))
        self.requests = []
        body.check_flags(self.options)
        results = body.function(self, *arguments, **keywords, **self.options)
        self.check_all_weights_used()
        if body.keeps_mask and isinstance(results, Value):
            results = self._with_mask_kept(results, flatten(arguments)[0], flatten(carried)[0])
        if not body.transparent:  # a result is a value of its own, with its own name and mask
            inputs = {leaf for leaf in flatten([arguments, keywords]) if isinstance(leaf, Value)}
            results = map_leaves(lambda y: tf.Identity(y) if y in inputs else y, results)
        return self._named(results)

    def _with_mask_kept(self, y: Value, x: Any, mask: Value | None) -> Value:
        """`mask` is that of `x`, or one that the call was given, which goes on to the result since Keras 3.11."""
        own = self.mask_of(x)
        if (3, 0) <= self.version < (3, 11) and mask is not own:
            if own is None:  # else it is only the file's record of the same mask
                self.reading.note_change(self.path, "masks")
            mask = own
        return self.reading.masks.handed_on(y) if y is x and mask is own else self.masked(y, mask)

    def _autocast(self, x: Any) -> Any:
        if isinstance(x, Value) and x.dtype.is_float and (dtype := self.dtype).is_float and x.dtype is not dtype:
            return self.masked(tf.cast(x, dtype), self.mask_of(x))
        return x

    def check_all_weights_used(self) -> None:
        if self.reading.surveying:
            return
        weights = self.reading.saved.weights
        for within in dict.fromkeys(["", *[request.within for request in self.requests]]):
            spare = len(weights.stored(self, within)) - weights.position(self, within)
            if spare > 0:
                raise Unsupported(f"the file has {spare} more weights for it than its body uses")

    def _named(self, results: Any) -> Any:
        values = flatten(results)
        if not all(isinstance(value, Value) for value in values):
            raise InvalidModel("it gives something other than tensors")
        if self.path not in self.reading.results:
            self.reading.results[self.path] = values
            for index, value in enumerate(values):
                value.name = f"{self.path}:{index}" if index else self.path
        return results


def _is_idle(option: str) -> bool:
    return option in _IDLE_OPTIONS or option.endswith(_IDLE_SUFFIXES)


def _has_value(structure: Any) -> bool:
    return any(isinstance(leaf, Value) for leaf in flatten(structure))
