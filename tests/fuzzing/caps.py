"""The caps under which a process is given bad input."""

import resource

MEMORY = 1 << 30
FILE_BYTES = 16 << 20  # a constant that repeats one value is written out in full, however large it is


def cap_resources(file_bytes=FILE_BYTES):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
