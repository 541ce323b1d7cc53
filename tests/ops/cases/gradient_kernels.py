from tests.ops.table import case, fed, noise, program, x

A, B = x(3, 5, low=-8, high=8), x(3, 5, seed=1)


def gradients(name, forward, **arguments):
    """What TensorFlow's differentiation makes of `forward`, with a gradient that differs from place to place."""

    def build(tf, **given):
        return tf.gradients(tf.reduce_sum(tf.sin(forward(tf, **given))), list(given.values()))

    return program(name, build, **arguments)


def batch_norm(tf, a, scale, offset, **options):
    return tf.compat.v1.nn.fused_batch_norm(a, scale, offset, **options)[0]


CASES = [
    *[case(f"{op}Grad", gradients=B, features=A) for op in ("Relu", "Relu6", "LeakyRelu", "Softplus", "Softsign")],
    *[case(f"{op}Grad", gradients=B, outputs=A) for op in ("Elu", "Selu")],
    *[case(f"{op}Grad", y=A, dy=B) for op in ("Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal", "Inv")],
    *[case("BiasAddGrad", out_backprop=x(2, 3, 4, 5), data_format=layout) for layout in ("NHWC", "NCHW")],
    *[
        case("BroadcastGradientArgs", s0=fed(s0, batch=False), s1=fed(s1, batch=False))
        for s0, s1 in (([2, 1, 4], [3, 1]), ([1, 3], [1, 3]), ([1, 1, 3], [1, 2, 3]), ([1, 3], [3]))
    ],
    gradients(
        "max_pool_v2",
        lambda tf, a: tf.raw_ops.MaxPoolV2(input=a, ksize=[1, 2, 3, 1], strides=[1, 1, 2, 1], padding="SAME"),
        a=x(2, 4, 5, 2),
    ),
    gradients("broadcast", lambda tf, a, b: a * b, a=x(3, 1, 4), b=x(2, 4)),
    gradients("slice", lambda tf, a: a[1:, None, ::-2, 1], a=x(3, 5, 2)),
    gradients("mirror_pad", lambda tf, a: tf.pad(a, [[1, 2], [2, 0]], "REFLECT"), a=x(3, 4)),
    gradients("lrn", lambda tf, a: tf.nn.lrn(a, 2, 1.5, 0.3, 0.75), a=x(2, 2, 2, 6)),
    gradients("batch_norm", batch_norm, a=x(2, 3, 3, 4), scale=x(4, batch=False), offset=x(4, seed=1, batch=False)),
    case(
        "FusedBatchNormGrad",
        y_backprop=x(2, 3, 3, 4),
        x=x(2, 3, 3, 4, seed=1),
        scale=x(4),
        reserve_space_1=x(4, seed=1),
        reserve_space_2=x(4, low=0.1),
        is_training=False,
        pick=[0, 1, 2],
    ),
    *[
        gradients(
            "conv", lambda tf, a, w, how=how: tf.nn.conv2d(a, w, *how), a=x(2, 7, 6, 3), w=x(3, 2, 3, 4, batch=False)
        )
        for how in ((1, "SAME"), (2, "VALID"), ([2, 3], "SAME"), (2, [[0, 0], [2, 0], [1, 1], [0, 0]]))
    ],
    case(
        "Conv3DBackpropFilterV2",
        input=x(2, 4, 5, 3, 2),
        filter_sizes=[2, 3, 2, 2, 3],
        out_backprop=x(2, 2, 5, 2, 3),
        strides=[1, 2, 1, 2, 1],
        padding="SAME",
    ),
    *[
        gradients(
            "depthwise",
            lambda tf, a, w, how=how: tf.nn.depthwise_conv2d(a, w, *how),
            a=x(2, 7, 6, 3),
            w=x(3, 2, 3, multiplier, batch=False),
        )
        for multiplier, how in ((1, ([1, 1, 1, 1], "SAME")), (2, ([1, 2, 2, 1], "SAME")), (1, ([1, 3, 3, 1], "VALID")))
    ],
    *[
        gradients(pool, lambda tf, a, pool=pool, how=how: getattr(tf.nn, pool)(a, *how), a=image)
        for pool in ("max_pool", "avg_pool")
        for image, how in (
            (x(2, 5, 6, 2), (3, 2, "SAME")),
            (x(2, 5, 6, 2), (2, 2, "VALID")),
            (x(2, 3, 4, 3, 2), (2, 1, "SAME")),
        )
    ],
    gradients(
        "max_pool_with_ties",
        lambda tf, a: tf.nn.max_pool(tf.stop_gradient(tf.round(a)) + (a - tf.stop_gradient(a)), 2, 1, "SAME"),
        a=x(1, 4, 4, 2),
    ),
    *[
        case(f"{op}Grad", y=x(4, dtype="complex64"), dy=x(4, dtype="complex64", seed=1))
        for op in ("Tanh", "Sigmoid", "Sqrt")
    ],
    gradients("max_pool_with_ties", lambda tf, a: tf.nn.max_pool(a, 2, 1, "SAME"), a=fed(noise(1, 3, 4, 3, 2).round())),
    case(
        "FusedBatchNormGradV2",
        y_backprop=x(2, 3, 3, 4),
        x=x(2, 3, 3, 4, seed=1),
        scale=x(4),
        reserve_space_1=x(4, seed=1),
        reserve_space_2=x(4, low=0.1),
        pick=[0, 1, 2],
    ),
]
