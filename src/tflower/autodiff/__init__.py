"""Reverse-mode gradients.

A function asks for them with a `Gradients` op, is optimised like any other so that loops and layers have their
canonical forms, and only then gets the ops that compute them.
"""

from tflower.autodiff import control_flow, elementwise, indexing, layers, linear, special  # noqa: F401  their rules
from tflower.autodiff.overrides import release
from tflower.autodiff.requests import Gradients, answer_requests, prepare
from tflower.autodiff.reverse import gradient, pullback

__all__ = ["Gradients", "answer_requests", "gradient", "prepare", "pullback", "release"]
