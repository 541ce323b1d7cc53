"""What the passes on the `tfr` dialect share. In Python, `tflower.op` does their job."""
