// RUN: tflower-opt %s -canonicalize

func.func @main(%x: !tfr.tensor, %list: !tfr.tensor_list, %attribute: !tfr.attr, %n: i64, %scale: f32) {
  %one = arith.constant 1 : i64
  %step = arith.constant 1 : index
  %0 = arith.addi %n, %one : i64
  %1 = arith.subi %0, %one : i64
  %2 = arith.muli %1, %one : i64
  %3 = arith.andi %2, %one : i64
  %4 = arith.ori %3, %one : i64
  %is_less = arith.cmpi slt, %4, %one : i64
  %index = arith.index_cast %n : i64 to index
  %length = tfr.get_length %list -> index
  %item = tfr.get_element %list[%index] : (!tfr.tensor_list, index) -> !tfr.tensor
  %type = "tfr.get_element_type"(%x) : (!tfr.tensor) -> !tfr.attr
  %is_same = tfr.equal %type, %attribute -> i1
  %chosen = scf.if %is_less -> !tfr.tensor {
    scf.yield %x : !tfr.tensor
  } else {
    scf.yield %item : !tfr.tensor
  }
  %last = scf.for %i = %index to %length step %step iter_args(%so_far = %chosen) -> !tfr.tensor {
    scf.yield %so_far : !tfr.tensor
  }
  %numbers = "tfr.build_list"(%n, %one) : (i64, i64) -> !tfr.attr
  %vector = "tfr.constant_tensor"(%numbers) : (!tfr.attr) -> !tfr.tensor
  %levels = tfr.quant_raw_data(%last) : (!tfr.tensor) -> !tfr.tensor
  %parameters:2 = tfr.quant_qparam(%x) : (!tfr.tensor) -> (!tfr.tensor, !tfr.tensor)
  %factor = "tfr.quant_scale_factor"(%scale, %list) : (f32, !tfr.tensor_list) -> !tfr.tensor
  %wide = "tfr.quant_rescale"(%levels, %factor, %n) : (!tfr.tensor, !tfr.tensor, i64) -> !tfr.tensor
  %range:2 = "tfr.quant_act_range"(%attribute, %scale, %n) : (!tfr.attr, f32, i64) -> (!tfr.tensor, !tfr.tensor)
  %y = "tfr.cast"(%wide) : (!tfr.tensor) -> tensor<2xf32>
  "my.use"(%y, %is_same, %vector, %parameters#0, %range#0) : (tensor<2xf32>, i1, !tfr.tensor, !tfr.tensor, !tfr.tensor) -> ()
  return
}
