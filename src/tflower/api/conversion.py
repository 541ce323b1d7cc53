"""Converting a model to a file."""

from __future__ import annotations

import os
import time
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from tflower import pipeline
from tflower.api import choices
from tflower.api.model import Model, Reading, Signature, as_model, to_differentiate
from tflower.engines.feeds import FeedLike
from tflower.files import StrPath, staged
from tflower.ir import Module, UnsupportedModel
from tflower.options import ConvertOptions

if TYPE_CHECKING:
    from tflower.engines.compare import Verified


class Conversion(NamedTuple):
    """What `convert` did. `verified` has the largest relative error of each signature, if they were checked."""

    path: str
    target: str
    size: int
    seconds: float
    signatures: list[Signature]
    ops: dict[str, int]
    notes: list[str]
    verified: Verified | None


def convert(
    model: Model | StrPath,
    output: StrPath,
    *,
    to: str | None = None,
    verify: bool = False,
    feed: FeedLike | None = None,
    report: StrPath | None = None,
    **options: Any,
) -> Conversion:
    """Write `model` to `output`, whole or not at all. The format is `to`, by default that of the suffix.

    `options` are the fields of `tflower.options.ConvertOptions`, and those that `load` takes.
    With `verify`, the file is first run on `feed`, or on seeded inputs, and compared with the source.
    `report` names an HTML page to write about the result.
    """
    started, path = time.perf_counter(), os.fspath(output)
    chosen = {name: options.pop(name) for name in ConvertOptions._fields if name in options}
    settings = ConvertOptions(to=choices.target_for(to, path), **chosen)
    reading: Reading = options  # type: ignore[assignment]
    choices.refuse_unused(settings, verify, feed)
    source = as_model(model, reading)
    choices.refuse_data_loss(path, report, source, settings, feed)
    if settings.trains:
        module = to_differentiate(source)
    else:
        module = source.module.copy() if verify or source is model else source.module
    with staged(path) as draft:
        try:
            notes = pipeline.compile_to(module, draft, path, settings)
        except UnsupportedModel as refusal:
            from tflower.api.advice import with_advice

            if settings.trains:  # no cut of the source would help
                raise
            raise with_advice(refusal, as_model(model, reading).module, settings) from None
        verified = _verified(source, module, draft, settings, feed) if verify else None
        # Only TFLite's lowering keeps the signatures' form, and shows a profile, training or quantizing in them.
        written = Model(module, path) if settings.resolved().to == "tflite" else source
        signatures = [each for key, each in written.signatures.items() if key in module.signatures]
        size, seconds = os.path.getsize(draft), time.perf_counter() - started
        done = Conversion(path, settings.to, size, seconds, signatures, count_ops(module), notes, verified)
        if report is not None:
            from tflower.report import write_report

            write_report(report, done, module)
    return done


def _verified(source: Model, lowered: Module, draft: str, settings: ConvertOptions, feed: FeedLike | None) -> Verified:
    from tflower.api.verification import check_file

    if feed is None and settings.quantizes:
        from tflower.quantize import typical_sample

        feed = typical_sample(lowered)
    pipeline.fit_interface(fitted := source.module.copy(), settings)
    verified = check_file(Model(fitted, source.path), draft, settings.to, feed, max_error=None)
    if not settings.trains:
        return verified
    # The source has no such signatures, so the file is compared with the graph that they were lowered from.
    trained = check_file(Model(_with_training(source, settings), source.path), draft, settings.to, None, None)
    added = {key: error for key, error in trained.items() if key not in verified}
    verified.update(added)
    verified.notes.append(f"{', '.join(added)} were compared with tflower's own training step on NumPy")
    return verified


def _with_training(source: Model, settings: ConvertOptions) -> Module:
    from tflower.autodiff import training
    from tflower.passes import inline

    pipeline.prepare(module := to_differentiate(source), settings.resolved()._replace(to="numpy"))
    inline.inline_calls(module)
    training.add_signatures(module, settings)
    pipeline.differentiate(module)
    return module


def count_ops(module: Module) -> dict[str, int]:
    """The ops that compute something, the most frequent first."""
    counts = Counter(
        op.definition.short_name for op in module.walk() if op.operands and not op.definition.is_terminator
    )
    return dict(counts.most_common())
