"""These ops have only the generic form."""

import tflower.dialects.tf_saved_model  # noqa: F401  (defines the ops)
from tflower.ir.text.dialect import BySchema

BySchema("tf_saved_model")
