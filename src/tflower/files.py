"""Output files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tflower.errors import TflowerError, UsageError

StrPath = str | os.PathLike[str]


@contextmanager
def staged(path: StrPath) -> Iterator[str]:
    """Yield the path of an empty draft, which replaces `path` if the block ends without an error.

    The draft has a folder of its own. Files that are put beside it end up beside `path` at the same moment.
    """
    final = os.path.realpath(path)
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise TflowerError(f"cannot write {os.fspath(path)!r}: it does not name a regular file")
    folder, name = os.path.split(final)
    drafts = os.path.join(folder, f".tflower-{os.urandom(4).hex()}")
    try:
        os.mkdir(drafts)
        with open(os.path.join(drafts, name), "xb") as draft:
            pass
        yield draft.name
        companions = sorted(set(os.listdir(drafts)) - {name})
        if os.path.exists(final):
            for each in (*companions, name):
                shutil.copymode(final, os.path.join(drafts, each))  # a private file stays private
            if companions:
                os.remove(final)  # the old file must never be found beside the new one's companions
        for each in (*companions, name):
            os.replace(os.path.join(drafts, each), os.path.join(folder, each))
    except OSError as error:
        if error.filename is not None and not str(error.filename).startswith(drafts):
            raise  # from the caller's own code, such as a generator of samples
        raise TflowerError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def refuse_to_overwrite(output: StrPath, others: Iterable[object], what: str) -> None:
    """Those of `others` that are paths must not name the same file as `output`."""
    for other in others:
        if not isinstance(other, str | os.PathLike):
            continue
        both_exist = os.path.exists(output) and os.path.exists(other)
        if os.path.samefile(output, other) if both_exist else os.path.realpath(output) == os.path.realpath(other):
            raise UsageError(f"{output} is {what}; choose another output")
