"""Queues of calls, and running those that wait together as one batch.

Nothing waits for a batch to fill: a worker that comes free takes what is there. So a lone request is never delayed,
and batches grow with the load.

A caller gives up by cancelling its answer, which stays pending until it is known, so that this is always possible.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Hashable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tflower.engines import Feed
from tflower.formats.tensorflow import serving_pb2 as api
from tflower.ir import Array
from tflower.ir.cancellation import Cancellation, Cancelled, check
from tflower.serve.memory import Litter
from tflower.serve.metrics import Metrics
from tflower.serve.settings import Settings
from tflower.serve.signatures import Signature
from tflower.serve.status import Refusal, as_refusal

_BATCH_BYTES = 1 << 18  # of inputs; past this a call's overhead no longer counts, and a batch only outgrows the caches
_PIECE_BYTES = 1 << 22  # of inputs; an engine keeps the memory of its largest run, so a larger call is cut up
_QUEUED_TENSORS = 4  # times the limit of one request, for all that wait in a lane


class _Call(NamedTuple):
    signature: Signature
    feed: Feed
    rows: int
    nbytes: int
    kind: Hashable  # equal for calls that can be joined; None for one that runs alone
    answer: Future[dict[str, Array]]


class Lane:
    """The calls of one signature, or of all the stateful ones of a version. At most `width` run at a time.

    It owns no thread, so a version that is retired needs no closing: its last calls finish, and then it is garbage.
    """

    def __init__(self, pool: Executor, width: int, settings: Settings, metrics: Metrics) -> None:
        self._pool = pool
        self._free = width
        self._settings = settings
        self._metrics = metrics
        self._lock = threading.Lock()
        self._waiting: deque[_Call] = deque()
        self._waiting_bytes = 0
        self._running: dict[Cancellation, list[_Call]] = {}
        self._litter = Litter()

    def submit(self, signature: Signature, feed: Feed) -> Future[dict[str, Array]]:
        rows = _rows(signature, feed)
        kind = tuple(array.shape[1:] for array in feed.values()) if rows else None
        call = _Call(signature, feed, rows, sum(map(_nbytes, feed.values())), kind, Future())
        with self._lock:
            count, room = len(self._waiting), _QUEUED_TENSORS * self._settings.max_tensor_bytes
            if count >= self._settings.max_queue or (count and self._waiting_bytes + call.nbytes > room):
                raise Refusal(f"the queue is full, with {count} requests waiting (--max-queue)", api.UNAVAILABLE)
            self._waiting.append(call)
            self._waiting_bytes += call.nbytes
            self._metrics.waiting.inc()
            if self._free:
                self._free -= 1
                self._pool.submit(self._work)
        call.answer.add_done_callback(self._drop)
        return call.answer

    def _drop(self, answer: Future[dict[str, Array]]) -> None:
        """If its caller gave up, a call leaves the queue. A run stops once all its callers have."""
        if not answer.cancelled():
            return
        with self._lock:
            if (place := next((i for i, call in enumerate(self._waiting) if call.answer is answer), None)) is not None:
                self._waiting_bytes -= self._waiting[place].nbytes
                del self._waiting[place]
                self._metrics.waiting.dec()
            for cancellation, calls in self._running.items():
                if all(call.answer.cancelled() for call in calls):
                    cancellation.request()

    def _work(self) -> None:
        """One batch a turn, so that lanes share the pool fairly."""
        with self._lock:
            calls = self._take()
        self._run(calls)
        # Tracebacks are cyclic, and so are the evaluator's traces, which keep strings.
        self._litter.add(sum(call.nbytes for call in calls if _has_failed(call) or _has_text(call.feed)))
        with self._lock:
            if self._waiting:
                self._pool.submit(self._work)
            else:
                self._free += 1

    def _take(self) -> list[_Call]:
        """The oldest call, and those that can join it."""
        if not self._waiting:
            return []
        first = self._waiting.popleft()
        taken, passed, rows, nbytes = [first], [], first.rows, first.nbytes
        while first.kind is not None and self._waiting:
            call = self._waiting[0]
            if call.kind != first.kind:
                passed.append(self._waiting.popleft())
            elif rows + call.rows <= self._settings.max_batch_size and nbytes + call.nbytes <= _BATCH_BYTES:
                taken.append(self._waiting.popleft())
                rows, nbytes = rows + call.rows, nbytes + call.nbytes
            else:
                break
        self._waiting.extendleft(reversed(passed))
        self._waiting_bytes -= nbytes
        self._metrics.waiting.dec(len(taken))
        return taken

    def _run(self, calls: list[_Call]) -> None:
        """A batch that fails is halved until the calls at fault are alone, so that the others get their answers."""
        cancellation = Cancellation()
        with self._lock:
            if not (calls := [call for call in calls if not call.answer.cancelled()]):
                return
            self._running[cancellation] = calls
        try:
            with cancellation:
                answers = _run_joined(calls) if len(calls) > 1 else [_run_in_pieces(calls[0])]
        except Cancelled:
            return
        except Exception as error:
            if len(calls) == 1:
                refusal = as_refusal(error)  # a copy of it holds none of the frames and their arrays
                with suppress(InvalidStateError):
                    calls[0].answer.set_exception(Refusal(str(refusal), refusal.code))
                return
        else:
            self._metrics.batches.observe(len(calls))
            for call, answer in zip(calls, answers, strict=True):
                with suppress(InvalidStateError):
                    call.answer.set_result(answer)
            return
        finally:
            with self._lock:
                del self._running[cancellation]
        self._run(calls[: len(calls) // 2])
        self._run(calls[len(calls) // 2 :])


def _run_joined(calls: list[_Call]) -> list[dict[str, Array]]:
    signature = calls[0].signature
    outputs = signature.run({name: np.concatenate([call.feed[name] for call in calls]) for name in signature.inputs})
    answers, start = [], 0
    for call in calls:
        answers.append({name: array[start : start + call.rows] for name, array in outputs.items()})
        start += call.rows
    assert all(len(array) == start for array in outputs.values())
    return answers


def _run_in_pieces(call: _Call) -> dict[str, Array]:
    if call.rows <= 1 or call.nbytes <= _PIECE_BYTES:
        return call.signature.run(call.feed)
    step = max(_PIECE_BYTES * call.rows // call.nbytes, 1)
    pieces = []
    for start in range(0, call.rows, step):
        check()
        pieces.append(call.signature.run({name: array[start : start + step] for name, array in call.feed.items()}))
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _rows(signature: Signature, feed: Feed) -> int:
    """0 for a call that the proof of independence does not cover, such as one whose inputs broadcast."""
    if not signature.has_independent_rows:
        return 0
    if any(type.shape is None and feed[name].ndim != 1 for name, type in signature.inputs.items()):
        return 0
    counts = {len(array) for array in feed.values()}
    return counts.pop() if len(counts) == 1 else 0


def _nbytes(array: Array) -> int:
    return array.nbytes + (sum(map(len, array.flat)) if array.dtype == object else 0)


def _has_failed(call: _Call) -> bool:
    return call.answer.cancelled() or call.answer.exception() is not None


def _has_text(feed: Feed) -> bool:
    return any(array.dtype == object for array in feed.values())
