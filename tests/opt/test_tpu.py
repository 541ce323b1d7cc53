"""The passes for TPUs keep results, with the devices simulated."""

import numpy as np
import pytest
import tensorflow

from tests.opt.texts import evaluated, noise, rewritten
from tflower.formats.tensorflow.tpu_pb2 import OpSharding, TopologyProto
from tflower.ir import Session
from tflower.ir.text import parse
from tflower.ir.text.elements import quoted
from tflower.opt.editing import ops_named


@pytest.mark.parametrize(
    ("taps", "block", "margin", "padding"),
    [
        (7, 2, 3, "VALID"),
        (3, 2, 1, "VALID"),
        (4, 2, 1, "VALID"),
        (5, 3, 2, "VALID"),
        (3, 2, 0, "SAME"),
        (5, 2, 0, "SAME"),
        (3, 2, 0, "VALID"),
    ],
)
def test_space_to_depth_keeps_the_convolution_and_its_gradient(opt, devices, taps, block, margin, padding):
    size = 12 + 2 * margin
    steps = (size - taps) // block + 1 if padding == "VALID" else size // block
    image, padded = "tensor<2x12x12x3xf32>", f"tensor<2x{size}x{size}x3xf32>"
    filter, out = f"tensor<{taps}x{taps}x3x4xf32>", f"tensor<2x{steps}x{steps}x4xf32>"
    window = f'{{padding = "{padding}", strides = [1, {block}, {block}, 1]}}'
    pad = f'"tf.Pad"(%x, %amounts) : ({image}, tensor<4x2xi32>)' if margin else f'"tf.Cast"(%x) : ({image})'
    before = f"""func.func @main(%iterator: tensor<!tf_type.resource>, %w: {filter}) -> ({out}, {filter}) {{
      %x = "tf.IteratorGetNext"(%iterator) {{device = "/device:CPU:0"}} : (tensor<!tf_type.resource>) -> {image}
      %0:2 = "tf_device.cluster_func"(%x, %w) {{func = @step}} : ({image}, {filter}) -> ({out}, {filter})
      return %0#0, %0#1 : {out}, {filter}
    }}
    func.func @step(%x: {image}, %w: {filter}) -> ({out}, {filter}) {{
      %amounts = "tf.Const"() {{value = dense<{[[0, 0], [margin] * 2, [margin] * 2, [0, 0]]}> : tensor<4x2xi32>}} : () -> tensor<4x2xi32>
      %sizes = "tf.Const"() {{value = dense<{[taps, taps, 3, 4]}> : tensor<4xi32>}} : () -> tensor<4xi32>
      %0 = {pad} -> {padded}
      %1 = "tf.Conv2D"(%0, %w) {window} : ({padded}, {filter}) -> {out}
      %2 = "tf.Conv2DBackpropFilter"(%0, %sizes, %1) {window} : ({padded}, tensor<4xi32>, {out}) -> {filter}
      return %1, %2 : {out}, {filter}
    }}"""  # noqa: E501
    after = rewritten(opt, before, "-tf-tpu-space-to-depth-pass")
    assert f"block_size = {block}" in after and after.count("strides = [1, 1, 1, 1]") == 2
    x, w = noise(2, 12, 12, 3), noise(taps, taps, 3, 4, seed=1)
    input, strides = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)]), [1, block, block, 1]
    output = tensorflow.nn.conv2d(input, w, strides, padding)
    gradient = tensorflow.compat.v1.nn.conv2d_backprop_filter(input, w.shape, output, strides, padding)
    for found, expected in zip(evaluated(after, x, w), (output, gradient), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("tiles", "fields", "piece"),
    [
        ([2, 2], {"tile_assignment_devices": [3, 0, 2, 1]}, np.s_[:3, 4:]),
        ([1, 4], {"iota_reshape_dims": [2, 2], "iota_transpose_perm": [1, 0]}, np.s_[:, :2]),
        ([2, 1, 2], {"tile_assignment_devices": [1, 2, 3, 0], "replicate_on_last_tile_dim": True}, np.s_[3:]),
    ],
)  # fmt: skip
def test_sharded_tensors_are_put_together_again(opt, devices, tiles, fields, piece):
    """Each core negates its piece of a tensor whose shape does not divide."""
    sharding = quoted(OpSharding(type="OTHER", tile_assignment_dimensions=tiles, **fields).SerializeToString())
    cores = [each for x in range(4) for each in (x, 0, 0, 0)]
    topology = TopologyProto(mesh_shape=[4, 1, 1, 1], num_tasks=1, num_tpu_devices_per_task=4, device_coordinates=cores)
    names = ", ".join(
        f'"/job:w/replica:0/task:0/device:{each}"' for each in ["TPU_SYSTEM:0", *map("TPU:{}".format, range(4))]
    )
    text = f"""module attributes {{tf.versions = {{}}, tf.devices = [{names}]}} {{
      func.func @main(%x: tensor<5x7xf32>) -> tensor<5x7xf32> {{
        %0 = "tf_device.cluster_func"(%x) {{
          func = @step, _replication_info = "a", _xla_compile_device_type = "TPU", num_cores_per_replica = 4,
          topology = {quoted(topology.SerializeToString())}, device_assignment = {cores}, step_marker_location = "",
          input_sharding_configuration = [{sharding}], output_sharding_configuration = [{sharding}],
          use_spmd_for_xla_partitioning = true
        }} : (tensor<5x7xf32>) -> tensor<5x7xf32>
        return %0 : tensor<5x7xf32>
      }}
      func.func private @step(%x: tensor<*xf32>) -> tensor<*xf32> {{
        %0 = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
        return %0 : tensor<*xf32>
      }}
    }}"""
    main = parse(rewritten(opt, text, "-tf-tpu-rewrite"), infer=False).functions["main"]
    main.body.terminator.set_operands([*main.body.results, ops_named(main, "tf.TPUExecute")[0].operands[0]])
    whole, first = Session().run(main.body, [x := noise(5, 7)])
    np.testing.assert_array_equal(whole, -x)
    np.testing.assert_array_equal(first[: len(x[piece]), : x[piece].shape[1]], x[piece])
