// RUN: tflower-opt %s -quant-convert-tf-quant-ops-to-mhlo

!scale = tensor<f32>
!zero = tensor<i32>
!narrow = tensor<2x2x!tf_type.qint8>
!wide = tensor<2x2x!tf_type.qint32>
!bound = tensor<!tf_type.qint32>
!kernel = tensor<3x2x1x1x!tf_type.qint8>

func.func @main(%x: tensor<2x2xf32>, %image: tensor<2x6x5x1xf32>) -> (tensor<2x2xf32>, tensor<2x3x3x1xf32>) {
  %coarse = "tf.Const"() {value = dense<0.125> : !scale} : () -> !scale
  %fine = "tf.Const"() {value = dense<0.015625> : !scale} : () -> !scale
  %zero = "tf.Const"() {value = dense<0> : !zero} : () -> !zero
  %three = "tf.Const"() {value = dense<3> : !zero} : () -> !zero
  %low = "tf.Const"() {value = dense<-9> : !bound} : () -> !bound
  %high = "tf.Const"() {value = dense<20> : !bound} : () -> !bound
  %kernel = "tf.Const"() {value = dense<[[[[1]], [[-2]]], [[[30]], [[4]]], [[[-5]], [[60]]]]> : !kernel} : () -> !kernel
  %0 = "tf.UniformQuantize"(%x, %coarse, %three) {quantization_min_val = -128, quantization_max_val = 127}
      : (tensor<2x2xf32>, !scale, !zero) -> !narrow
  %1 = "tf.UniformQuantizedDot"(%0, %0, %coarse, %three, %coarse, %three, %fine, %zero) {
    lhs_quantization_min_val = -128, lhs_quantization_max_val = 127, rhs_quantization_min_val = -128, rhs_quantization_max_val = 127,
    output_quantization_min_val = -2147483648, output_quantization_max_val = 2147483647
  } : (!narrow, !narrow, !scale, !zero, !scale, !zero, !scale, !zero) -> !wide
  %2 = "tf.UniformRequantize"(%0, %coarse, %three, %fine, %zero) {
    input_quantization_min_val = -128, input_quantization_max_val = 127,
    output_quantization_min_val = -2147483648, output_quantization_max_val = 2147483647
  } : (!narrow, !scale, !zero, !scale, !zero) -> !wide
  %3 = "tf.UniformQuantizedAdd"(%1, %2, %fine, %zero, %fine, %zero, %fine, %zero) {
    lhs_quantization_min_val = -2147483648, lhs_quantization_max_val = 2147483647,
    rhs_quantization_min_val = -2147483648, rhs_quantization_max_val = 2147483647,
    output_quantization_min_val = -2147483648, output_quantization_max_val = 2147483647
  } : (!wide, !wide, !scale, !zero, !scale, !zero, !scale, !zero) -> !wide
  %4 = "tf.UniformQuantizedClipByValue"(%3, %low, %high, %fine, %zero) {
    quantization_min_val = -2147483648, quantization_max_val = 2147483647
  } : (!wide, !bound, !bound, !scale, !zero) -> !wide
  %5 = "tf.UniformDequantize"(%4, %fine, %zero) {quantization_min_val = -2147483648, quantization_max_val = 2147483647}
      : (!wide, !scale, !zero) -> tensor<2x2xf32>
  // The dimension numbers are those of NHWC and HWIO.
  %6 = "tf.UniformQuantizedConvolutionHybrid"(%image, %kernel, %coarse, %three) {
    dimension_numbers = "\10\03\1A\02\01\02 \02(\032\02\00\01@\03J\02\01\02", padding = "SAME", window_strides = [2, 2],
    rhs_quantization_min_val = -128, rhs_quantization_max_val = 127
  } : (tensor<2x6x5x1xf32>, !kernel, !scale, !zero) -> tensor<2x3x3x1xf32>
  return %5, %6 : tensor<2x2xf32>, tensor<2x3x3x1xf32>
}
