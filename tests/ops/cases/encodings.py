import numpy as np

from tests.ops.table import case, fed

TEXTS = fed(["añ😀".encode(), b"", b"a\xff\xe2\x82b\x01\xed\xa0\x80", "€".encode() * 200])
UTF8 = {"input": TEXTS, "input_encoding": "UTF-8"}

CASES = [
    case("EncodeBase64", input=TEXTS),
    case("EncodeBase64", input=TEXTS, pad=True),
    case("DecodeBase64", input=fed([b"_-8", b"YQ==", b"", b"YWJj"])),
    case("DecodeRaw", bytes=fed([np.float32([1, 2]).tobytes(), np.float32([3, -4]).tobytes()]), out_type="float32"),
    case("DecodeRaw", bytes=fed(b"\x01\x02\x03\x04"), out_type="int16", little_endian=False),
    case("DecodePaddedRaw", input_bytes=fed([b"ab", b"", b"abcdefgh"]), fixed_length=4, out_type="uint8"),
    case("DecodeCSV", records=fed([b'1,2.5,"a,""b"""', b",NA,c"]), record_defaults=[[7], [0.5], [b"z"]], na_value="NA"),
    case(
        "DecodeCSV",
        records=fed([[b'"x";1;2']]),
        record_defaults=[[b""], np.zeros(0, "int64")],
        field_delim=";",
        use_quote_delim=False,
        select_cols=[0, 2],
    ),
    case("UnicodeDecode", Tsplits="int32", **UTF8),
    case("UnicodeDecodeWithOffsets", replace_control_characters=True, replacement_char=63, **UTF8),
    case("UnicodeDecodeWithOffsets", errors="ignore", **UTF8),
    case("UnicodeTranscode", output_encoding="UTF-16-BE", **UTF8),
    case(
        "UnicodeTranscode", input=fed(["añ😀".encode("utf-16-be")]), input_encoding="UTF-16-BE", output_encoding="UTF-8"
    ),
    case(
        "UnicodeEncode",
        input_values=fed([97, 0x1F600, 0xD800, 0x110000, 241]),
        input_splits=fed([0, 2, 2, 5], "int64"),
        output_encoding="UTF-8",
    ),
    case(
        "UnicodeEncode",
        input_values=fed([97, 0xD800, 241]),
        input_splits=fed([0, 3]),
        output_encoding="UTF-8",
        errors="ignore",
    ),
]
