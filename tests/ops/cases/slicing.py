import numpy as np

from tests.ops.table import case, compiled, fed, program, x

SUBSCRIPTS = [
    np.s_[1], np.s_[-1], np.s_[:, 1:3], np.s_[..., -1], np.s_[None, :, None, 2], np.s_[::-1], np.s_[:, ::2, 3:0:-2],
    np.s_[1:100, -100:2], np.s_[:, 2:2], np.s_[0, 1, 2], np.s_[..., None], np.s_[:-1, ..., ::-1], np.s_[:, :, :],
    np.s_[:, -1:-9:-1],
]  # fmt: skip


def dynamic_slice(tf, a, starts):
    from tensorflow.compiler.tf2xla.python import xla

    return tf.function(lambda *operands: xla.dynamic_slice(*operands, [1, 3, 2]), jit_compile=True)(a, starts)


CASES = [
    *[program("StridedSlice", lambda tf, a, items=items: a[items], a=x(3, 4, 5)) for items in SUBSCRIPTS],
    program("StridedSlice", lambda tf, a, i: a[i], a=x(3, 4), i=fed(-2)),
    program("StridedSlice", lambda tf, a, i, j: a[:, i:j], a=x(3, 6), i=fed(1), j=fed(-2)),
    program("StridedSlice", lambda tf, a, b: a[: tf.shape(b)[0]], a=x(6, 2, batch=False), b=x(3)),
    case("Slice", input=x(3, 4, 5), begin=[1, 0, 2], size=[-1, 2, 3]),
    case("Slice", input=x(3, 4), begin=[0, 0], size=[-1, -1]),
    case("Slice", input=x(3, 4, dtype="int32"), begin=fed([1, 1], batch=False), size=[2, -1]),
    case("Slice", input=x(3, 4), begin=[0, 1], size=fed([2, -1], batch=False)),
    program("XlaDynamicSlice", dynamic_slice, a=x(3, 5, 2), starts=fed([1, 4, -1], batch=False)),
    compiled("XlaDynamicUpdateSlice", input=x(4, 5), update=x(2, 2), indices=fed([3, -1], batch=False)),
]
