"""Processes with caps on memory, time and output, in which bad input is tried. They need POSIX."""

import faulthandler
import multiprocessing
import resource
import signal
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import tflower

MEMORY = 1 << 30
FILE_BYTES = 16 << 20  # a constant that repeats one value is written out in full, however large it is

PROCESSES = multiprocessing.get_context("forkserver")  # so that none inherits TensorFlow from the tests
PROCESSES.set_forkserver_preload(["tests.fuzzing.warm"])


def cap_this_process(file_bytes=FILE_BYTES):
    """A crash, or the end of the time allowed, ends the process and prints its stack."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)


@contextmanager
def cpu_seconds(seconds):
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def capped(function, *arguments, seconds=10, file_bytes=FILE_BYTES):
    """What `function` returns or raises in a new process. Passing a cap breaks the pool, or raises MemoryError."""
    with ProcessPoolExecutor(1, PROCESSES, cap_this_process, [file_bytes]) as pool:
        return pool.submit(_timed, seconds, function, *arguments).result()


def converted(path, output):
    """The counts of ops; the rest of the result would not pickle."""
    return tflower.convert(path, output).ops


def _timed(seconds, function, *arguments):
    with cpu_seconds(seconds):
        return function(*arguments)
