"""What an earlier release of the runtime takes."""

from __future__ import annotations

from tflower.ir import Op
from tflower.targets.tflite import versions
from tflower.targets.tflite.profiles.profile import Profile


def up_to(release: tuple[int, ...]) -> Profile:
    def obstacle(op: Op) -> str | None:
        name, version = op.definition.short_name.upper(), versions.version_of(op)
        needed = versions.release_of(op.definition, version)
        if needed > release:
            return f"lacks version {version} of {name}, which came with {_text(needed)}"
        return None

    return Profile(f"TFLite {_text(release)}", obstacle)


def _text(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release if release[2] else release[:2]))
