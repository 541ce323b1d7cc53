"""The UniformQuantized ops round as TensorFlow's kernels do, so the tolerance is far below one level."""

from tensorflow.core.util.quantization.uniform_quant_ops_attr_pb2 import UniformQuantizedConvolutionDimensionNumbersAttr

from tests.ops.table import noise, program, x

CHANNELS_LAST = UniformQuantizedConvolutionDimensionNumbersAttr(
    input_feature_dimension=3, input_spatial_dimensions=[1, 2], kernel_input_feature_dimension=2,
    kernel_output_feature_dimension=3, kernel_spatial_dimensions=[0, 1], output_feature_dimension=3,
    output_spatial_dimensions=[1, 2],
).SerializeToString()  # fmt: skip


def parameters(prefix, bits, axis=-1, count=4, scale=0.02):
    shape = () if axis == -1 else (count,)
    return {
        f"{prefix}scales": noise(*shape, low=scale / 2, high=scale, seed=len(prefix)),
        f"{prefix}zero_points": noise(*shape, low=-9, high=9, dtype="int32", seed=len(prefix)),
        f"{prefix}quantization_axis": axis,
        f"{prefix}quantization_min_val": -(2 ** (bits - 1)),
        f"{prefix}quantization_max_val": 2 ** (bits - 1) - 1,
    }


def stored(tf, values, bits=8, axis=-1):
    return tf.raw_ops.UniformQuantize(input=values, Tout=getattr(tf, f"qint{bits}"), **parameters("", bits, axis))


def exact(tf, quantized):
    """The stored integers, as floats."""
    return tf.raw_ops.UniformDequantize(
        input=quantized, Tout=tf.float32, **parameters("", 8 * quantized.dtype.size) | {"scales": 1.0, "zero_points": 0}
    )


def round_trip(tf, a, axis):
    return tf.raw_ops.UniformDequantize(input=stored(tf, a, 8, axis), Tout=tf.float32, **parameters("", 8, axis))


def requantize(tf, a, axis):
    both = parameters("input_", 32, axis) | parameters("output_", 8, scale=0.03)
    return exact(tf, tf.raw_ops.UniformRequantize(input=stored(tf, a, 32), Tout=tf.qint8, **both))


def add(tf, a, axis):
    every = (
        parameters("lhs_", 32, axis) | parameters("rhs_", 32, min(axis, 0), scale=0.3) | parameters("output_", 32, axis)
    )
    return exact(tf, tf.raw_ops.UniformQuantizedAdd(lhs=stored(tf, a, 32), rhs=stored(tf, noise(4), 32), **every))


def clip(tf, a, axis):
    low, high = (stored(tf, noise(*[4] * (axis != -1), low=end, high=end + 1), 32) for end in (-1.0, 0.0))
    operand = stored(tf, a, 32)
    return exact(
        tf, tf.raw_ops.UniformQuantizedClipByValue(operand=operand, min=low, max=high, **parameters("", 32, axis))
    )


def product(tf, a, axis, op, kernel, feature_axis=1, **geometry):
    rhs = {"rhs": stored(tf, noise(*kernel)), **parameters("rhs_", 8, axis), **geometry}
    if op.endswith("Hybrid"):
        return getattr(tf.raw_ops, op)(lhs=a, Tout=tf.float32, **rhs)
    sides = parameters("lhs_", 8) | parameters("output_", 32, -1 if axis == -1 else feature_axis)
    return exact(tf, getattr(tf.raw_ops, op)(lhs=stored(tf, a), Tout=tf.qint32, **rhs, **sides))


def products(op, a, kinds=("", "Hybrid"), **how):
    return [program(op + kind, product, tolerance=1e-6, a=a, op=op + kind, **how) for kind in kinds]


def convolutions(**how):
    return products("UniformQuantizedConvolution", x(2, 6, 5, 4), **how)


CASES = [
    *[
        program(f.__name__, f, tolerance=1e-6, a=x(3, 4), axis=axis)
        for f in (round_trip, requantize, add, clip)
        for axis in (-1, 1)
    ],
    *[row for axis in (-1, 1) for row in products("UniformQuantizedDot", x(3, 7), axis=axis, kernel=(7, 4))],
    *convolutions(
        axis=3,
        kernel=(3, 2, 4, 4),
        feature_axis=3,
        padding="SAME",
        window_strides=[2, 1],
        dimension_numbers=CHANNELS_LAST,
    ),
    *convolutions(
        axis=0, kernel=(4, 3, 2, 2), padding="SAME", lhs_dilation=[2, 3], rhs_dilation=[2, 1], feature_group_count=2
    ),
    *convolutions(
        kinds=[""], axis=-1, kernel=(4, 6, 2, 2), padding="EXPLICIT", explicit_padding=[1, 0, 2, 1], batch_group_count=2
    ),
]
