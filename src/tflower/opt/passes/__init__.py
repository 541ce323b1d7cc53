"""One file for each pass of `tflower-opt`, named for its flag: `tf_shape_inference.py` is `-tf-shape-inference`.

A file's docstring starts with the line that `--list` shows. Its `run(module)` changes the module in place. It may
return `Diagnostic`s, of which an error stops the pipeline, and its keyword-only parameters are the pass's options.
`IGNORED_OPTIONS` lists those that TensorFlow's pass has, and that are accepted but would change nothing here.
"""
