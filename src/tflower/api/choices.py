"""Checking what `convert` is asked for, before any work is done."""

from __future__ import annotations

import os

from tflower import pipeline, targets
from tflower.api.model import Model, refuse_to_overwrite_model
from tflower.engines.feeds import FeedLike
from tflower.errors import UsageError
from tflower.files import StrPath, refuse_to_overwrite, refuse_to_replace
from tflower.options import ConvertOptions

_PROFILES = ("default", "micro", "gpu")
_ONLY_FOR = {
    "opset": ("onnx",),
    "allow_flex": ("tflite",),
    "allow_custom_ops": ("tflite", "graphdef"),
    "narrow_float64": ("tflite", "onnx"),
}


def target_for(to: str | None, path: str) -> str:
    target = to or pipeline.SUFFIXES.get(os.path.splitext(path)[1].lower())
    if target is None or target not in pipeline.SUFFIXES.values():
        choices = ", ".join(dict.fromkeys(pipeline.SUFFIXES.values()))
        cause = f"there is no format {to!r}" if to else f"the suffix of {path} names no format"
        raise UsageError(f"{cause}; give --to with one of {choices}")
    return target


def refuse_unused(given: ConvertOptions, verify: bool, feed: FeedLike | None) -> None:
    """A choice that would have no effect is an error. A plugin's target is handed them all."""
    options, defaults = given.resolved(), ConvertOptions()
    if given.profile not in _PROFILES:
        raise UsageError(f"--profile must be one of {', '.join(_PROFILES)}, not {given.profile!r}")
    if given.to == "c" and given.profile == "gpu":
        raise UsageError("a C array is for TFLite Micro, so it cannot have --profile gpu")
    _refuse_for_other_devices(options)
    if verify and given.to not in pipeline.RUNTIMES:
        instead = ". Verify the same model as a .tflite file with --profile micro" * (given.to == "c")
        raise UsageError(f"{given.to} files have no runtime to verify them in{instead}")
    if feed is not None and not verify:
        raise UsageError("--feed needs --verify")
    if options.max_error != defaults.max_error and options.quantize is None:
        raise UsageError("--max-error needs --quantize")
    for name, takers in _ONLY_FOR.items():
        if getattr(options, name) != getattr(defaults, name) and options.to not in (*takers, *targets.ADDED):
            raise UsageError(f"--{name.replace('_', '-')} is for {' and '.join(takers)} only, not for {given.to}")


def _refuse_for_other_devices(options: ConvertOptions) -> None:
    has_profile = options.profile != "default" and (options.to, options.profile) != ("onnx", "gpu")
    flags = {"--profile": has_profile, "--min-runtime": options.release, "metadata": options.describes}
    for flag, is_given in flags.items():
        if is_given and options.to != "tflite":
            raise UsageError(f"{flag} is for TFLite only, not for {options.to}")
    if options.profile == "micro" and options.quantize in ("float16", "dynamic", "int4"):
        raise UsageError(f"TFLite Micro has no kernels for --quantize {options.quantize}; use int8 or int16x8")
    if options.profile == "gpu" and options.quantize in ("int16x8", "int4"):
        raise UsageError(f"the GPU delegate has no kernels for --quantize {options.quantize}; use float16 or int8")
    if options.profile == "gpu" and "int16" in (options.input_type, options.output_type):
        raise UsageError("the GPU delegate has no int16 inputs or outputs; use float32, int8 or uint8")


def refuse_data_loss(
    path: str, report: StrPath | None, source: Model, options: ConvertOptions, feed: FeedLike | None
) -> None:
    inputs: list[object] = [feed, options.calibration]
    for paths in (options.labels, options.attach):
        inputs += [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    for output in [path] if report is None else [path, report]:
        refuse_to_overwrite_model(output, source.path)
        refuse_to_overwrite(output, inputs, "one of the inputs")
    refuse_to_overwrite(path, [report], "the report too")
    if options.to == "c":
        from tflower.targets import c

        if header := c.header_beside(path):
            refuse_to_overwrite(header, [report], "the report too")
            refuse_to_replace(header, c.header.is_own)
