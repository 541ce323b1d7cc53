import numpy as np

from tests.ops.table import case, fed, noise, program, x

TIED = x(3, 9, dtype="int32")


CASES = [
    case("TopKV2", input=x(2, 3, 7), k=3),
    case("TopKV2", input=TIED, k=fed(5)),
    case("TopKV2", input=x(9, dtype="uint8", low=0, high=255), k=9, index_type="int64"),
    program("sort", lambda tf, a: [tf.sort(a), tf.argsort(a, 0, "DESCENDING")], a=x(4, 5)),
    case("NthElement", input=x(3, 7), n=2),
    case("NthElement", input=TIED, n=fed(3)),
    case("NthElement", input=x(7), n=0, reverse=True),
    case("InTopKV2", predictions=x(6, 5), targets=fed([0, 1, 2, 3, 4, 7]), k=2),
    case("InTopK", predictions=fed([[1.0, 1.0, 0.0], [np.inf, 2.0, 0.0]]), targets=fed([1, 1], "int64"), k=1),
    *[
        case(
            op,
            sorted_inputs=fed(np.sort(noise(2, length, dtype="int32", low=-9, high=9))),
            values=x(2, 12, dtype="int32", low=-11, high=11),
        )
        for op in ("LowerBound", "UpperBound")
        for length in (6, 45)
    ],
    program(
        "searchsorted", lambda tf, a, v: tf.searchsorted(a, v, out_type=tf.int64), a=fed(np.sort(noise(11))), v=x(20)
    ),
    case("Bucketize", input=fed([[-1.0, 0.0], [0.5, 9.0]]), boundaries=[0.0, 0.5, 2.0]),
    case("Bucketize", input=x(9, dtype="int64"), boundaries=[-1.5, 0.0]),
    case("InvertPermutation", x=fed([3, 0, 4, 1, 2])),
    *[case("TopKV2", input=x(*shape), k=k, sorted=False) for shape, k in (((5, 3), 2), ((2, 3, 9), 4), ((4, 20), 7))],
    case("TopKV2", input=x(6, 8, dtype="int32"), k=3, sorted=False),
    program(
        "ApproxTopK",
        lambda tf, a: [tf.nn.approx_max_k(a, 2), tf.function(tf.nn.approx_min_k, jit_compile=True)(a, 2, 1)],
        a=x(2, 7, 3),
    ),
]
