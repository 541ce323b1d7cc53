"""Seeded random TensorFlow programs. Each is drawn eagerly, which checks it and gives the first call's results.

Its graph then gives those of more calls: with other values, with other shapes, and with an index out of range.
"""

import re

import numpy as np
import tensorflow as tf

from tests.exports.comparing import plain_session
from tests.random_programs import idioms, indexing, layers, loops  # noqa: F401  for their steps
from tests.random_programs.compare import Call, Program
from tests.random_programs.steps import STEPS

_RARE_DTYPES = [tf.int16, tf.uint16, tf.uint32, tf.uint64, tf.float16, tf.bfloat16, tf.complex64]
_DTYPES = [tf.float32] * 36 + [tf.int32] * 9 + [tf.int64, tf.bool, tf.uint8, tf.int8, tf.float64] * 3 + _RARE_DTYPES
_TOLERANCES = {tf.float16: 1e-2, tf.bfloat16: 1e-1}  # of the largest value; 1e-4 for the others
_LARGEST = 256
# Other errors are for shapes that do not fit each other, which a converted model need not notice.
_OUT_OF_RANGE = re.compile(r"out of (bounds|range)|is not in|not index|Expected (begin|size)|outside the|in a list")


def kind_of(dtype):
    return "f" if dtype.is_floating else np.dtype(dtype.as_numpy_dtype).kind


class Draft:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.tensors = []  # eager; the other lists and the steps refer to them by position
        self.exact = []
        self.inputs = {}  # position: the shape that the graph declares
        self.indices = set()  # the positions of those that hold indices or sizes
        self.steps = {}  # position: (name, function, operands)
        self.operand(
            [self.size() for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5))], self.pick(*_DTYPES), fed=True
        )
        wanted = self.number(2, 12)
        for _ in range(20 * wanted):
            if len(self.steps) < wanted:
                self.try_step()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, low, high):
        return int(self.rng.integers(low, high))

    def size(self):
        return 0 if self.rng.random() < 0.01 else self.pick(1, 1, 2, 2, 3, 4, 4, 5, 6)

    def axis(self, x):
        return self.number(-len(x.shape), len(x.shape))

    def broadcastable(self, shape):
        return [self.pick(size, size, 1) for size in shape[self.number(0, len(shape) + 1) :]]

    def constant(self, shape, dtype):
        values = self.rng.integers(0 if dtype.is_unsigned or dtype.is_bool else -4, 5, shape)
        values = self.pick(values, values, values, values, np.ones(shape), np.zeros(shape))
        return np.asarray(
            values > 2 if dtype.is_bool else values / 2 if dtype.is_floating else values, dtype.as_numpy_dtype
        )

    def noise(self, shape, dtype):
        values = self.rng.integers(0 if dtype.is_unsigned else -8, 9, shape)
        values = values + 1j * self.rng.integers(-8, 9, shape) if dtype.is_complex else values
        return values > 0 if dtype.is_bool else values if dtype.is_integer else values / 4

    def operand(self, shape, dtype, fed=False, values=None):
        """A new input or constant."""
        are_indices = values is not None
        fed = fed or self.rng.random() < (0.6 if are_indices else 0.3)
        if values is None:
            values = self.noise(shape, dtype) if fed else self.constant(shape, dtype)
        if fed:
            chances = self.pick([0] * 8, [1] + [0] * 7, [0.4] * 8)
            if are_indices:
                chances[len(shape) - 1] = 0  # it may give the result's rank
                self.indices.add(len(self.tensors))
            self.inputs[len(self.tensors)] = [
                None if self.rng.random() < p else n for n, p in zip(shape, chances, strict=False)
            ]
        self.tensors.append(tf.constant(np.asarray(values, dtype.as_numpy_dtype)))
        self.exact.append(True)
        return self.tensors[-1]

    def partner(self, x, exact=False):
        """A second operand for `x`: often an earlier value, so that subexpressions are shared."""
        earlier = [
            tensor
            for tensor, is_exact in zip(self.tensors, self.exact, strict=True)
            if tensor.dtype == x.dtype and tensor.shape == x.shape and is_exact >= exact
        ]
        if self.rng.random() < 0.3:
            return self.pick(*earlier)
        return self.operand(self.pick(self.broadcastable(x.shape), self.broadcastable(x.shape), [2, *x.shape]), x.dtype)

    def try_step(self):
        computed = [0, *self.steps]
        position = self.pick(computed[-1], computed[-1], computed[-1], self.pick(*computed))
        x, make = self.tensors[position], self.pick(*STEPS)
        if kind_of(x.dtype) not in make.kinds or len(x.shape) not in make.ranks:
            return
        if make.brittle and not self.exact[position]:
            return
        if 0 in x.shape and make.__module__ == layers.__name__ and make.__name__ not in ("dense", "normalize"):
            return  # some of TensorFlow's own kernels abort on these
        made = make(self, x)
        function, *others = made if isinstance(made, tuple) else (made,)
        operands = [position, *[next(i for i, t in enumerate(self.tensors) if t is other) for other in others]]
        try:
            result = function(x, *others)
            values = result.numpy().astype("complex128")
        except (tf.errors.OpError, ValueError, TypeError, IndexError, ZeroDivisionError):
            return
        if values.size > 4000 or values.ndim > 7 or not (np.abs(values) <= _LARGEST).all():
            return
        self.steps[len(self.tensors)] = (make.__name__, function, operands)
        self.tensors.append(tf.identity(result))
        is_on_grid = not (values.real * 256 % 1).any() and not _TOLERANCES.keys() & {x.dtype, result.dtype}
        self.exact.append(make.exact and is_on_grid and all(self.exact[i] for i in operands))

    def program(self):
        """The program as a graph. Its outputs are the values that nothing uses, and perhaps one that is used."""
        used = {operand for _, _, operands in self.steps.values() for operand in operands}
        outputs = [position for position in self.steps if position not in used or self.rng.random() < 0.1] or [0]
        names, built = {}, {}
        with tf.Graph().as_default() as graph:
            for position, tensor in enumerate(self.tensors):
                if position in self.steps:
                    name, function, operands = self.steps[position]
                    with tf.name_scope(name):
                        built[position] = function(*[built[operand] for operand in operands])
                elif position in self.inputs and (position in used or position == 0):
                    name = names[position] = f"input_{len(names)}"
                    built[position] = tf.compat.v1.placeholder(tensor.dtype, self.inputs[position], name)
                else:
                    built[position] = tf.constant(tensor.numpy())
            for index, position in enumerate(outputs):
                tf.identity(built[position], f"result_{index}")
        first = self.call([np.asarray(tensor.numpy()) for tensor in self.tensors], names, outputs)
        with plain_session(graph) as session:
            others = list(self.other_calls(session, built, names, outputs))
        return Program(graph.as_graph_def().SerializeToString(), [first, *others, first])

    def call(self, arrays, names, outputs):
        """`arrays` has the value of every tensor."""
        expected = {f"result_{index}": arrays[position] for index, position in enumerate(outputs)}
        largest = max(np.abs(array.astype(complex)).max(initial=1) for array in arrays)
        tolerance = largest * max(_TOLERANCES.get(tensor.dtype, 1e-4) for tensor in self.tensors)
        feed = {name: arrays[position] for position, name in names.items()}
        return Call(feed, expected, tolerance, has_empty_tensor=not all(array.size for array in arrays))

    def other_calls(self, session, built, names, outputs):
        def run(values):
            """The value of every tensor, or an error's message."""
            try:
                feed = {built[position]: value for position, value in values.items()}
                return list(map(np.asarray, session.run(list(built.values()), feed)))
            except tf.errors.OpError as error:
                return error.message

        def valid_call(resizes):
            for _ in range(4):
                sizes = {size: self.number(1, 7) for size in range(1, 7) if resizes and self.rng.random() < 0.7}
                arrays = run({position: self.other_input(position, sizes) for position in names})
                if isinstance(arrays, list) and self.is_comparable(arrays):
                    return [self.call(arrays, names, outputs)]
            return []

        yield from valid_call(resizes=False)
        yield from valid_call(resizes=True)
        for position in sorted(self.indices & names.keys())[:2]:
            for call in valid_call(resizes=False) if self.tensors[position].numpy().size else ():
                bad = call.feed[names[position]].copy()
                bad.flat[self.number(0, bad.size)] = self.pick(-1, -1, -2, -7, bad.max() + 1, bad.max() + 2, 7, 40)
                feed = call.feed | {names[position]: bad}
                failure = run({each: feed[name] for each, name in names.items()})
                if isinstance(failure, str) and _OUT_OF_RANGE.search(failure):
                    yield call._replace(feed=feed, is_invalid=True)
        yield from valid_call(resizes=True)

    def other_input(self, position, sizes):
        """`sizes` says what becomes of each dynamic dimension. Indices and sizes are the same ones, shuffled."""
        old = np.asarray(self.tensors[position].numpy())
        declared = zip(old.shape, self.inputs[position], strict=True)
        shape = [sizes.get(size, size) if fixed is None else size for size, fixed in declared]
        if position not in self.indices:
            return np.asarray(self.noise(shape, self.tensors[position].dtype), old.dtype)
        if old.size == 1 and not old.ndim:
            return np.asarray(self.rng.integers(0, abs(old) + 2), old.dtype)
        return np.resize(self.rng.permutation(old.ravel()), shape)

    def is_comparable(self, arrays):
        """Whether these values keep to what the steps were drawn under."""
        for array, is_exact in zip(arrays, self.exact, strict=True):
            values = array.astype("complex128")
            if not (np.abs(values) <= _LARGEST).all() or (is_exact and (values.real * 256 % 1).any()):
                return False
        cast = [arrays[operands[0]] for name, _, operands in self.steps.values() if name == "cast"]
        return all((np.abs(array.astype(float)) < 128).all() for array in cast)


def random_program(seed):
    for attempt in range(100):
        draft = Draft((seed, attempt))
        try:
            return draft.program()
        except (ValueError, TypeError, IndexError, ZeroDivisionError):
            continue  # TensorFlow takes it eagerly, but not with these dimensions unknown
    raise AssertionError("no program could be drawn")
