"""MLIR text in and out. Parsed ops are the converter's own, with attributes as the plain values that they expect."""

from tflower.ir.text.parser import parse, parse_file
from tflower.ir.text.printer import to_text, write_text
from tflower.ir.text.scanner import TextError

__all__ = ["TextError", "parse", "parse_file", "to_text", "write_text"]
