import numpy as np

from tests.ops.table import case, fed, program, x

SEED = fed([7, -3], batch=False)
STREAM = {
    "key": fed([2**63 + 5], "uint64", batch=False),
    "counter": fed([2**64 - 2, 9], "uint64", batch=False),
    "alg": 1,
}


def within(op, low, high, **arguments):
    """For draws that only follow TensorFlow's distribution, which tests/numerics compares."""

    def build(tf):
        drawn = getattr(tf.raw_ops, op)(shape=[50], seed=1, **arguments)
        return (drawn >= low) & (drawn <= high)

    return program(op, build)


CASES = [
    case("StatelessRandomGetKeyCounter", seed=SEED),
    case("StatelessRandomGetKeyCounterAlg", seed=fed([2**40, 1], "int64", batch=False)),
    *[
        case("StatelessRandomUniform", shape=[3, 3], seed=SEED, dtype=t, tolerance=1e-6)
        for t in ("float16", "float32", "float64")
    ],
    *[
        case(op, shape=[5, 9], seed=SEED, dtype=t)
        for op in ("StatelessRandomNormal", "StatelessTruncatedNormal")
        for t in ("float32", "float64")
    ],
    case("StatelessRandomUniformV2", shape=fed([7, 3], batch=False), **STREAM),
    case("StatelessRandomUniformFullInt", shape=[7], seed=SEED, dtype="int32"),
    case("StatelessRandomUniformFullIntV2", shape=[7], **STREAM),
    case("StatelessRandomUniformInt", shape=[9], seed=SEED, minval=-5, maxval=2**31 - 1),
    *[
        case("StatelessRandomUniformIntV2", shape=[9], minval=np.int64(low), maxval=np.int64(high), **STREAM)
        for low, high in ((3, 100), (0, 2**63 - 1), (-(2**62), 2**63 - 1))
    ],
    program("algorithm", lambda tf: tf.raw_ops.StatelessRandomGetAlg()),
    *[case(op, shape=[6], **STREAM) for op in ("StatelessRandomNormalV2", "StatelessTruncatedNormalV2")],
    case("StatelessMultinomial", logits=x(2, 5), num_samples=7, seed=SEED),
    program("dropout", lambda tf, a, seed: tf.nn.experimental.stateless_dropout(a, 0.4, seed), a=x(4, 5), seed=SEED),
    *[case(op, shape=[3, 3], dtype="float32", seed=3, seed2=4) for op in ("RandomUniform", "RandomStandardNormal")],
    program("shuffle", lambda tf, a: tf.sort(tf.random.shuffle(a)), a=x(9)),
    program(
        "certain_class", lambda tf, a: tf.random.categorical(a, 4), a=fed([[0.0, 99.0, 0.0], [-np.inf, -np.inf, 0.0]])
    ),
    within("TruncatedNormal", -2, 2, dtype="float32"),
    within("RandomUniformInt", -3, 7, minval=-3, maxval=8),
    within("RandomGamma", 0, 40, alpha=[0.5, 3.0]),
]
