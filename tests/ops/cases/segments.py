import numpy as np

from tests.ops.table import case, fed, program, x

SORTED = fed([0, 0, 2, 3, 3])
NO_WEIGHTS = np.zeros(0, "float32")
VALUES = fed([[1, 1, 4], [0, 7, 2]])


def compiled(op):
    """On the CPU only XLA has these ops."""

    def build(tf, data, ids):
        return tf.function(
            lambda data, ids: getattr(tf.raw_ops, op)(data=data, segment_ids=ids, num_segments=3), jit_compile=True
        )(data, ids)

    return build


CASES = [
    *[
        row
        for kind in ("Sum", "Prod", "Max", "Min")
        for row in (
            case(f"UnsortedSegment{kind}", data=x(5, 3), segment_ids=fed([3, 0, -1, 3, 1]), num_segments=5),
            case(
                f"UnsortedSegment{kind}",
                data=x(2, 2, 3, dtype="int32", high=9),
                segment_ids=fed([[2, 0], [0, 0]], "int64"),
                num_segments=fed(3),
            ),
            case(f"UnsortedSegment{kind}", data=fed([5, -3, 7], "int64"), segment_ids=fed([2, 0, 2]), num_segments=4),
            program(f"Segment{kind}V2", compiled(f"Segment{kind}V2"), data=x(5, 2), ids=fed([0, 0, 1, 2, 2])),
        )
    ],
    case(
        "UnsortedSegmentMax",
        data=fed([2**40 + 1, -(2**41), 2**40 + 2**31, -(2**41) - 1], "int64"),
        segment_ids=fed([0, 1, 0, 1]),
        num_segments=2,
    ),
    case("UnsortedSegmentMin", data=fed([5, 200, 7], "uint8"), segment_ids=fed([2, 0, 2]), num_segments=4),
    case("UnsortedSegmentSum", data=x(0, 3), segment_ids=fed(np.zeros(0, "int32")), num_segments=2),
    case("UnsortedSegmentSum", data=x(3), segment_ids=fed(1), num_segments=2),
    case("UnsortedSegmentSum", data=x(3, 2, dtype="float64"), segment_ids=[1, 0, 1], num_segments=2),
    *[case(f"Segment{kind}", data=x(5, 2, 3), segment_ids=SORTED) for kind in ("Sum", "Prod", "Mean", "Max", "Min")],
    case("SegmentMean", data=fed([-7, 2, 5, 3, 4]), segment_ids=np.int64([0, 0, 2, 3, 3])),
    case("SegmentSum", data=x(0, 2), segment_ids=fed(np.zeros(0, "int32"))),
    *[
        row
        for kind in ("Sum", "Mean", "SqrtN")
        for row in (
            case(f"SparseSegment{kind}", data=x(4, 3), indices=fed([3, 0, 0, 1, 3]), segment_ids=SORTED),
            case(
                f"SparseSegment{kind}WithNumSegments",
                data=x(4),
                indices=fed([3, 0, 0, 1, 3], "int64"),
                segment_ids=SORTED,
                num_segments=6,
            ),
            case(
                f"SparseSegment{kind}Grad",
                grad=x(4, 2),
                indices=fed([3, 0, 0, 1, 3]),
                segment_ids=SORTED,
                output_dim0=5,
            ),
        )
    ],
    case("Bincount", arr=VALUES, size=5, weights=NO_WEIGHTS),
    case("Bincount", arr=VALUES, size=fed(9), weights=x(2, 3)),
    case("Bincount", arr=fed([1, 1, 0]), size=3, weights=fed(NO_WEIGHTS)),
    case("Bincount", arr=fed([1, 1, 0]), size=3, weights=fed([4, 5, 6], "int64")),
    case("DenseBincount", input=VALUES, size=5, weights=NO_WEIGHTS, binary_output=True),
    case("DenseBincount", input=VALUES, size=8, weights=x(2, 3)),
    case("DenseBincount", input=fed([3, 2**32 + 1, 3], "int64"), size=np.int64(4), weights=np.zeros(0, "int64")),
    case(
        "SparseBincount",
        indices=fed([[0, 0], [0, 2], [2, 1]], "int64"),
        values=fed([1, 1, 3]),
        dense_shape=fed([3, 3], "int64", batch=False),
        size=4,
        weights=x(3),
    ),
    case(
        "SparseBincount",
        indices=fed([[0], [2]], "int64"),
        values=fed([1, 1]),
        dense_shape=np.int64([3]),
        size=2,
        weights=NO_WEIGHTS,
    ),
    case("RaggedBincount", splits=fed([0, 0, 3, 3, 4], "int64"), values=fed([1, 1, 5, 0]), size=3, weights=NO_WEIGHTS),
    case("HistogramFixedWidth", values=x(6, 5), value_range=[-1.0, 1.5], nbins=5),
    case(
        "HistogramFixedWidth",
        values=fed([-4, 0, 2, 4, 6, 10, 11]),
        value_range=fed([0, 10], batch=False),
        nbins=fed(5),
        dtype="int64",
    ),
    case("UnsortedSegmentMin", data=x(3, 2, dtype="float64"), segment_ids=fed([2, 0, 2]), num_segments=3),
    case("HistogramFixedWidth", values=fed([2**31 - 1, -(2**31), 3]), value_range=[-5, 5], nbins=2),
]
