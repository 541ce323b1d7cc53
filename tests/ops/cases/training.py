import numpy as np

from tests.ops.table import fed, noise, program, x

SETTINGS = {
    "lr": 0.1, "alpha": 0.2, "l1": 0.3, "l2": 0.05, "l2_shrinkage": 0.1, "lr_power": -0.5, "momentum": 0.8, "rho": 0.9,
    "epsilon": 0.01, "beta1": 0.9, "beta2": 0.99, "beta1_power": 0.5, "beta2_power": 0.7, "beta": 0.6,
    "sign_decay": 0.4, "logbase": 0.7, "global_step": np.int64(3),
}  # fmt: skip
PAIRED = (
    "ProximalGradientDescent Momentum KerasMomentum Adagrad AdagradV2 ProximalAdagrad AdagradDA Adadelta RMSProp "
    "CenteredRMSProp Ftrl FtrlV2"
)
DENSE_ONLY = "GradientDescent Adam AdamWithAmsgrad AdaMax AddSign PowerSign"


def variable(tf, name, start):
    handle = tf.raw_ops.VarHandleOp(dtype=start.dtype, shape=start.shape, shared_name=name)
    return handle, tf.raw_ops.AssignVariableOp(resource=handle, value=start)


def step(op, **attributes):
    """Gives every variable a value, applies `op`, and reads them all."""

    def build(tf, **fed_operands):
        from tensorflow.python.framework import op_def_registry

        operands, handles, assignments = {}, [], []
        for seed, argument in enumerate(op_def_registry.get(op).input_arg):
            name = argument.name
            if argument.type == tf.resource:
                low, high = (-0.5, 0.5) if name in ("var", "m", "mg", "linear") else (1, 2)
                operands[name], assignment = variable(tf, name, noise(4, 3, low=low, high=high, seed=seed))
                handles.append(operands[name])
                assignments.append(assignment)
            else:
                operands[name] = SETTINGS[name] if name in SETTINGS else fed_operands[name.replace("delta", "grad")]
        with tf.control_dependencies(assignments):
            applied = getattr(tf.raw_ops, op)(**operands, **attributes)
        with tf.control_dependencies([applied]):
            return [tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32) for handle in handles]

    return program(op, build, grad=x(4, 3), **({"indices": fed([2, 0, 2, 3])} if "Sparse" in op else {}))


def generator(op, **operands):
    """Two draws from one state, whose counter carries into its upper half."""

    def build(tf, state):
        handle, last = variable(tf, "state", state)
        results = []
        for _ in range(2):
            with tf.control_dependencies([last]):
                results.append(last := getattr(tf.raw_ops, op)(resource=handle, **operands))
        return results

    return program(op, build, state=fed([-300, 1, 77], "int64", batch=False))


def skipped(tf, state):
    handle, assigned = variable(tf, "state", state)
    with tf.control_dependencies([assigned]):
        skip = tf.raw_ops.RngSkip(resource=handle, algorithm=1, delta=5)
    with tf.control_dependencies([skip]):
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.int64)


def is_initialized(tf, start):
    handle, assigned = variable(tf, "v", start)
    with tf.control_dependencies([assigned]):
        return tf.raw_ops.VarIsInitializedOp(resource=handle)


def changed_and_read(tf, start, change, rows):
    raw = tf.raw_ops
    handle, last = variable(tf, "v", start)
    for update, value in ((raw.AssignAddVariableOp, change), (raw.AssignSubVariableOp, change * change)):
        with tf.control_dependencies([last]):
            last = update(resource=handle, value=value)
    with tf.control_dependencies([last]):
        return [
            raw.ResourceGather(resource=handle, indices=rows, dtype=tf.float32),
            raw.ResourceGatherNd(resource=handle, indices=rows, dtype=tf.float32),
            raw.VariableShape(input=handle),
        ]


CASES = [
    *[step(f"ResourceApply{name}") for name in f"{PAIRED} {DENSE_ONLY}".split()],
    *[step(f"ResourceSparseApply{name}") for name in PAIRED.split()],
    *[step(f"ResourceApply{name}", use_nesterov=True) for name in ("Momentum", "KerasMomentum", "Adam")],
    step("ResourceApplyAdagrad", update_slots=False),
    step("ResourceApplyFtrlV2", multiply_linear_by_lr=True),
    generator("RngReadAndSkip", alg=1, delta=np.uint64(5)),
    *[
        generator(op, algorithm=1, shape=[5])
        for op in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal")
    ],
    generator("StatefulUniformFullInt", algorithm=1, shape=[3]),
    generator("StatefulUniformInt", algorithm=1, shape=[5], minval=0, maxval=1000),
    program("RngSkip", skipped, state=fed([-300, 1, 77], "int64", batch=False)),
    program(
        "variable",
        changed_and_read,
        start=x(4, 3, batch=False),
        change=x(4, 3, seed=1, batch=False),
        rows=fed([[3, 1], [0, 2]]),
    ),
    program("VarIsInitializedOp", is_initialized, start=x(3, batch=False)),
]
