import numpy as np

from tests.ops.table import case, fed

LINES = fed([b"the quick, brown  fox ", b"", b" a", b",,", "Grüße, ΟΔΟΣ 😀".encode(), b"one\ttwo\n"])
GRID = fed([[b"a", b"bc", b""], [b"def", b"", b"g"]])
WORDS = {
    "data": fed([b"a", b"b", b"c", b"d", b"e"]),
    "data_splits": fed([0, 3, 3, 4, 5], "int64"),
    "separator": " ",
    "left_pad": "<",
    "right_pad": ">",
}
FLOATS = fed([0.0, -1.5, 1234567.9, 1e-5, float("inf"), float("nan")])

CASES = [
    case("StringSplit", input=LINES, delimiter=" ,"),
    case("StringSplit", input=LINES, delimiter=fed(b","), skip_empty=False),
    case("StringSplit", input=LINES, delimiter=""),
    case("StringSplitV2", input=LINES, sep=""),
    case("StringSplitV2", input=LINES, sep="", maxsplit=1),
    case("StringSplitV2", input=LINES, sep=", "),
    case("StringSplitV2", input=LINES, sep=" ", maxsplit=2),
    case("StringJoin", inputs=[GRID, b"-", GRID], separator="é"),
    case("ReduceJoin", inputs=GRID, reduction_indices=-1, separator=" "),
    case("ReduceJoin", inputs=GRID, reduction_indices=[0, 1], keep_dims=True, separator="|"),
    case("ReduceJoin", inputs=GRID, reduction_indices=[1, 0]),
    case(
        "UnsortedSegmentJoin",
        inputs=fed([[b"a", b"b"], [b"c", b""], [b"", b"f"], [b"g", b"h"]]),
        segment_ids=[2, 0, 0, 2],
        num_segments=3,
        separator=":",
    ),
    *[case(op, input=LINES, encoding=encoding) for op in ("StringLower", "StringUpper") for encoding in ("", "utf-8")],
    case("StringStrip", input=LINES),
    case("StringLength", input=LINES),
    case("StringLength", input=LINES, unit="UTF8_CHAR"),
    case("Substr", input=LINES, pos=0, len=4),
    case("Substr", input=fed(["añb😀c".encode(), b"xyz"]), pos=[[-2], [1]], len=[[9], [2]], unit="UTF8_CHAR"),
    case("Substr", input=fed(b"hello"), pos=[1, 5, -3], len=[-1, 2, 1]),
    case("RegexFullMatch", input=LINES, pattern=fed(rb".*\pL \S+")),
    case("StaticRegexFullMatch", input=LINES, pattern="[[:punct:]]*"),
    case("RegexReplace", input=LINES, pattern=r"(\w)(x)?(\w)", rewrite=r"\3\2\\\1", replace_global=False),
    case("StaticRegexReplace", input=LINES, pattern=r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']', rewrite=""),
    case("StaticRegexReplace", input=LINES, pattern="o*", rewrite=r"[\0]"),
    case("StaticRegexReplace", input=LINES, pattern=r"^.|\s$", rewrite="_"),
    case("StringNGrams", ngram_widths=[1, 2], pad_width=0, preserve_short_sequences=False, **WORDS),
    case("StringNGrams", ngram_widths=[3], pad_width=-1, preserve_short_sequences=False, **WORDS),
    case("StringNGrams", ngram_widths=[5], pad_width=1, preserve_short_sequences=True, **WORDS),
    case("AsString", input=FLOATS),
    case("AsString", input=FLOATS, precision=2, scientific=True, width=11),
    case("AsString", input=FLOATS, shortest=True),
    case("AsString", input=fed([[-3, 2**40]], "int64"), width=5, fill="0"),
    case("AsString", input=fed([True, False])),
    case("AsString", input=fed(np.complex64([1 - 2j])), precision=1),
    case("StringToNumber", string_tensor=fed([b"1.5", b" -2e3 ", b"inf", b"0x10", b"1e60"])),
    case("StringToNumber", string_tensor=fed([b"-12", b"9007199254740993"]), out_type="int64"),
    case("Substr", input=fed(b"hello"), pos=1, len=-1, unit="UTF8_CHAR"),
    case("StringSplitV2", input=LINES, sep=" ", maxsplit=0),
]
