from tests.ops.table import case, compiled, noise, program, x

ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]
IMAGE = x(2, 7, 8, 4)


def unchecked(tf, a):
    """TensorFlow's kernel takes what its shape inference would not."""
    return tf.nn.conv2d(tf.compat.v1.placeholder_with_default(a, [None] * 4), noise(4, 2, 4, 2), 2, "VALID")


CASES = [
    *[
        case(op, input=IMAGE, filter=noise(3, 2, 4, 2), strides=strides, padding=padding)
        for op in ("Conv2D", "DepthwiseConv2dNative")
        for strides, padding in [(ONES, "SAME"), (TWOS, "SAME"), (TWOS, "VALID")]
    ],
    case("Conv2D", input=IMAGE, filter=noise(3, 3, 4, 2), strides=[1, 1, 3, 1], padding="SAME"),
    case("Conv2D", input=IMAGE, filter=noise(3, 3, 4, 2), strides=ONES, padding="SAME", dilations=[1, 2, 3, 1]),
    case("Conv2D", input=IMAGE, filter=noise(3, 3, 2, 6), strides=ONES, padding="VALID"),
    case("Conv2D", input=IMAGE, filter=noise(3, 3, 1, 4), strides=ONES, padding="SAME"),
    case("Conv2D", input=IMAGE, filter=x(1, 2, 4, 3, batch=False), strides=ONES, padding="SAME"),
    case(
        "Conv2D",
        input=IMAGE,
        filter=noise(3, 3, 4, 2),
        strides=TWOS,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 2, 0, 1, 3, 0, 0],
    ),
    case("Conv3D", input=x(2, 4, 5, 5, 2), filter=noise(2, 3, 2, 2, 3), strides=[1, 1, 2, 1, 1], padding="SAME"),
    *[
        case(
            "Conv2DBackpropInput",
            input_sizes=[2, *size, 3],
            filter=noise(3, 2, 3, 4),
            out_backprop=x(2, 3, 4, 4),
            strides=TWOS,
            padding=padding,
        )
        for size, padding in [((6, 8), "SAME"), ((5, 7), "SAME"), ((7, 8), "VALID"), ((8, 9), "VALID")]
    ],
    case(
        "Conv3DBackpropInputV2",
        input_sizes=[1, 4, 4, 4, 2],
        filter=noise(2, 3, 2, 2, 3),
        out_backprop=x(1, 2, 2, 2, 3),
        strides=[1, 2, 2, 2, 1],
        padding="SAME",
    ),
    program("conv1d", lambda tf, a: tf.nn.conv1d(a, noise(3, 4, 2), 2, "SAME"), a=x(2, 9, 4)),
    program("atrous", lambda tf, a: tf.nn.atrous_conv2d(a, noise(3, 3, 4, 2), 2, "SAME"), a=IMAGE),
    program("atrous_valid", lambda tf, a: tf.nn.atrous_conv2d(a, noise(2, 3, 4, 2), 3, "VALID"), a=IMAGE),
    program("atrous_1d", lambda tf, a: tf.nn.convolution(a, noise(3, 4, 2), padding="SAME", dilations=4), a=x(2, 9, 4)),
    case("Conv", input=x(2, 5, 5, 4), filter=noise(2, 2, 4, 6), strides=[1, 2, 1, 1], padding="SAME"),
    # One image each: given several small ones, TensorFlow's kernel reuses the cached rows of the first.
    case(
        "FusedResizeAndPadConv2D",
        input=x(1, 3, 4, 2),
        size=[6, 7],
        paddings=[[0, 0], [1, 1], [2, 1], [0, 0]],
        filter=noise(3, 3, 2, 3),
        mode="REFLECT",
        strides=[1] * 4,
        padding="VALID",
    ),
    case(
        "FusedPadConv2D",
        input=x(1, 3, 4, 2),
        paddings=[[0, 0], [1, 1], [2, 1], [0, 0]],
        filter=noise(3, 3, 2, 3),
        mode="SYMMETRIC",
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    program("window_larger_than_image", unchecked, a=x(2, 1, 5, 4)),
    compiled(
        "Conv2DBackpropInput",
        input_sizes=[2, 6, 8, 6],
        filter=noise(3, 2, 3, 4),
        out_backprop=x(2, 3, 4, 4),
        strides=TWOS,
        padding="SAME",
    ),
    *[
        compiled(
            op,
            input=x(2, 4, 7, 8),
            filter=noise(3, 2, 4, 2),
            strides=[1, 1, 2, 2],
            padding="EXPLICIT",
            explicit_paddings=[0, 0, 0, 0, 2, 0, 1, 3],
            data_format="NCHW",
        )
        for op in ("Conv2D", "DepthwiseConv2dNative")
    ],
    compiled(
        "Conv2DBackpropInput",
        input_sizes=[2, 3, 6, 4],
        filter=noise(3, 2, 3, 4),
        out_backprop=x(2, 4, 3, 4),
        strides=[1, 1, 2, 1],
        padding="SAME",
        data_format="NCHW",
    ),
]
