"""Opening zip files that may be damaged, or made to expand without bound."""

from __future__ import annotations

import zipfile
import zlib
from typing import IO

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def open_zip(file: str | IO[bytes]) -> zipfile.ZipFile:
    """No member gives more than its `file_size`. With bzip2 or LZMA, `zipfile` would expand all of it first."""
    archive = zipfile.ZipFile(file)
    for entry in archive.infolist():
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            archive.close()
            raise zipfile.BadZipFile(f"{entry.filename!r} is neither stored nor deflated")
    return archive
