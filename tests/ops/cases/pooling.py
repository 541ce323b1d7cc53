from tests.ops.table import case, compiled, x

IMAGE, VOLUME = x(2, 7, 8, 3), x(2, 4, 5, 6, 2)
FLAT = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1]}
SOLID = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 2, 1]}

CASES = [
    *[
        case(op, input=IMAGE, padding=padding, **FLAT)
        for op in ("MaxPool", "MaxPoolV2")
        for padding in ("SAME", "VALID")
    ],
    *[case("AvgPool", value=IMAGE, padding=padding, **FLAT) for padding in ("SAME", "VALID")],
    case("MaxPool", input=IMAGE, padding="EXPLICIT", explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0], **FLAT),
    *[case(op, input=VOLUME, padding=pad, **SOLID) for op in ("MaxPool3D", "AvgPool3D") for pad in ("SAME", "VALID")],
    case("MaxPool", input=x(2, 3, 3, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="SAME"),
    compiled("MaxPool", input=IMAGE, ksize=[1, 1, 3, 2], strides=[1, 1, 2, 1], padding="SAME", data_format="NCHW"),
    compiled(
        "AvgPool3D", input=VOLUME, ksize=[1, 1, 3, 2, 2], strides=[1, 1, 2, 1, 1], padding="SAME", data_format="NCDHW"
    ),
]
