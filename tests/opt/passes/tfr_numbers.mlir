// RUN: tflower-opt %s -tfr-decompose -tfr-raise-to-tf

tfr.func @tf__add_(!tfr.tensor<T>, !tfr.tensor<T>) -> !tfr.tensor<T> attributes {T}
tfr.func @tf__mul_(!tfr.tensor<T>, !tfr.tensor<T>) -> !tfr.tensor<T> attributes {T}
tfr.func @tf__round_(!tfr.tensor<T>) -> !tfr.tensor<T> attributes {T}
tfr.func @tf__clip_by_value_(!tfr.tensor<T>, !tfr.tensor<T>, !tfr.tensor<T>) -> !tfr.tensor<T> attributes {T}
tfr.func @tf__cast_(!tfr.tensor<SrcT>, !tfr.attr {tfr.name = "DstT"}, i1 {tfr.name = "Truncate"}) -> !tfr.tensor<DstT>
  attributes {SrcT, DstT}

tfr.func @tf__rescaled(%x: !tfr.tensor, %w: !tfr.tensor) -> (!tfr.tensor, !tfr.tensor) {
  %scale = arith.constant 0.0625 : f32
  %zero = arith.constant 2 : i64
  %relu6 = tfr.constant "RELU6" -> !tfr.attr
  %x_scale, %x_zero = tfr.quant_qparam(%x) : (!tfr.tensor) -> (!tfr.tensor, !tfr.tensor)
  %w_scale, %w_zero = tfr.quant_qparam(%w) : (!tfr.tensor) -> (!tfr.tensor, !tfr.tensor)
  %scales = "tfr.build_list"(%x_scale, %w_scale) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor_list
  %factor = "tfr.quant_scale_factor"(%scale, %scales) : (f32, !tfr.tensor_list) -> !tfr.tensor
  %levels = tfr.quant_raw_data(%x) : (!tfr.tensor) -> !tfr.tensor
  %wide = "tfr.quant_rescale"(%levels, %factor, %zero) : (!tfr.tensor, !tfr.tensor, i64) -> !tfr.tensor
  %low, %high = "tfr.quant_act_range"(%relu6, %scale, %zero) : (!tfr.attr, f32, i64) -> (!tfr.tensor, !tfr.tensor)
  %y = tfr.call @tf__clip_by_value(%wide, %low, %high) : (!tfr.tensor, !tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y, %w_zero : !tfr.tensor, !tfr.tensor
}

tfr.func @tf__numbers(%like: !tfr.tensor, %a: i64 {tfr.name = "a"}, %b: i64 {tfr.name = "b"}) -> !tfr.tensor {
  %0 = arith.addi %a, %b : i64
  %1 = arith.subi %a, %b : i64
  %2 = arith.muli %a, %b : i64
  %3 = arith.andi %a, %b : i64
  %4 = arith.ori %a, %b : i64
  %is_less = arith.cmpi slt, %a, %b : i64
  %greater = scf.if %is_less -> i64 {
    scf.yield %b : i64
  } else {
    scf.yield %a : i64
  }
  %index = arith.index_cast %greater : i64 to index
  %5 = arith.index_cast %index : index to i64
  %list = "tfr.build_list"(%0, %1, %2, %3, %4, %5) : (i64, i64, i64, i64, i64, i64) -> !tfr.attr
  %vector = "tfr.constant_tensor"(%list) : (!tfr.attr) -> !tfr.tensor
  %type = "tfr.get_element_type"(%like) : (!tfr.tensor) -> !tfr.attr
  %no = arith.constant false
  %y = tfr.call @tf__cast(%vector, %type, %no) : (!tfr.tensor, !tfr.attr, i1) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

!input = tensor<4x!quant.uniform<i8:f32, 0.25>>
!weight = tensor<1x!quant.uniform<i8:f32, 0.5:7>>

func.func @main(%x: !input, %w: !weight) -> (tensor<4xi32>, tensor<i32>, tensor<6xi8>) {
  %0:2 = "tf.Rescaled"(%x, %w) : (!input, !weight) -> (tensor<4xi32>, tensor<i32>)
  %like = "tf.Const"() {value = dense<0> : tensor<i8>} : () -> tensor<i8>
  %1 = "tf.Numbers"(%like) {a = 12, b = 5} : (tensor<i8>) -> tensor<6xi8>
  return %0#0, %0#1, %1 : tensor<4xi32>, tensor<i32>, tensor<6xi8>
}
