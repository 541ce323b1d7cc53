"""Errors and warnings at places in the text, and the comments that say which are expected."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tflower.ir import Location, Op

_EXPECTATION = r"expected-(error|warning|remark|note)(-re)?\s*(?:@([-+]\d{1,9}|above|below))?\s*\{\{(.*)\}\}"
_LONGEST_SHOWN = 200  # characters of a source line


class Diagnostic(NamedTuple):
    location: Location
    message: str
    severity: str = "error"
    stops: bool = True  # False for an error that leaves one op as it was, so that the pipeline can go on

    def render(self, source: str = "") -> str:
        """With the line of `source` that it is about, and a mark under the column."""
        place = f"{self.location}: " if self.location.line or self.location.name else ""
        text = f"{place}{self.severity}: {self.message}"
        if not source or self.location.column > _LONGEST_SHOWN:
            return text
        return f"{text}\n{source[:_LONGEST_SHOWN]}\n{' ' * (self.location.column - 1)}^"


def error(op: Op, message: str) -> Diagnostic:
    return Diagnostic(op.location, f"{op.definition.name}: {message}")


def warning(op: Op, message: str) -> Diagnostic:
    return error(op, message)._replace(severity="warning")


class Expectation(NamedTuple):
    line: int  # where the diagnostic belongs
    severity: str
    text: str
    is_pattern: bool  # then `{{...}}` in the text is a regular expression

    def matches(self, message: str) -> bool:
        if not self.is_pattern:
            return self.text in message
        parts = re.split(r"\{\{(.*?)\}\}", self.text)
        try:
            return bool(re.search("".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts)), message))
        except re.error:
            return False


def expectations(text: str, first_line: int) -> list[Expectation]:
    lines = text.split("\n")
    marked = {
        index: match
        for index, line in enumerate(lines)
        if "expected-" in line and (match := re.search(_EXPECTATION, line))
    }
    found = []
    for index, match in marked.items():
        if match[3] in ("above", "below"):
            step = -1 if match[3] == "above" else 1
            while index in marked:
                index += step
        else:
            index += int(match[3] or 0)
        found.append(Expectation(first_line + index, match[1], match[4], bool(match[2])))
    return found


def surprises(
    given: Sequence[Diagnostic], expected: Sequence[Expectation], filename: str, by_line: bool
) -> Iterator[Diagnostic]:
    """How the two differ. `by_line` ignores wording and notes, for files that were written for another tool."""
    waiting: dict[tuple[int, str], list[Expectation]] = {}
    for each in expected:
        waiting.setdefault((each.line, each.severity), []).append(each)
    met = set()
    for diagnostic in given:
        here = waiting.get((diagnostic.location.line, diagnostic.severity), ())
        matching = [each for each in here if by_line or each.matches(diagnostic.message)]
        met.update(matching)
        if not matching:
            yield Diagnostic(diagnostic.location, f"unexpected {diagnostic.severity}: {diagnostic.message}")
    for each in expected:
        if each not in met and not (by_line and each.severity == "note"):
            place = Location(file=filename, line=each.line, column=1)
            yield Diagnostic(place, f'the expected {each.severity} "{each.text}" was not given')
