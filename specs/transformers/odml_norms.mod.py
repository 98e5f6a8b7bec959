"""The composites odml.rms_norm, odml.group_norm, which is also a layer norm, and odml.l2_norm."""

import numpy as np

from generators.suite import Examples, builtin, composite, data

example = Examples(Example)
add, sub, mul, mean, rsqrt, reshape = map(builtin, ["ADD", "SUB", "MUL", "MEAN", "RSQRT", "RESHAPE"])


def scaled(x, axes, epsilon, reduce=mean):
    return mul(x, rsqrt(add(reduce(mul(x, x), axes, keep_dims=True), epsilon)))


def grouped(shape, num_groups, sub_type):
    """With a group along axes 1 and 3. Sub-type 1 is a layer norm, which has each row to itself."""
    return [-1, 1, 1, shape[-1]] if sub_type else [shape[0], -1, num_groups, shape[-1] // num_groups]


def group_norm_answer(x, gamma, beta, epsilon, num_groups, sub_type):
    groups = x.reshape(grouped(x.shape, num_groups, sub_type))
    groups = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(
        groups.var((1, 3), keepdims=True) + epsilon
    )
    return groups.reshape(x.shape) * gamma + beta


def group_norm_in_builtins(x, gamma, beta, epsilon, num_groups, sub_type):
    groups = reshape(x, grouped(x.shape, num_groups, sub_type))
    groups = scaled(sub(groups, mean(groups, [1, 3], keep_dims=True)), [1, 3], epsilon)
    return add(mul(reshape(groups, x.shape), gamma), beta)


rms_norm = composite(
    "odml.rms_norm",
    lambda x, gamma, epsilon: x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * gamma,
    lambda x, gamma, epsilon: mul(scaled(x, [-1], epsilon), gamma),
)
l2_norm = composite(
    "odml.l2_norm",
    lambda x, epsilon: x / np.sqrt((x * x).sum(-1, keepdims=True) + epsilon),
    lambda x, epsilon: scaled(x, [-1], epsilon, builtin("SUM")),
)
group_norm = composite("odml.group_norm", group_norm_answer, group_norm_in_builtins)


def uneven(x):
    """A token of zeros, one as small as epsilon, and an outlier whose square float16 cannot hold."""
    x[..., 0, :], x[..., 1, :], x[..., 2, 5] = 0, x[..., 1, :] / 1e4, 900


INPUTS = {"one_token": (1, 1, 64), "odd": (2, 5, 47), "heads": (2, 3, 4, 16), "wide": (1, 3, 2063)}

for name, shape in INPUTS.items():
    x, (gamma, beta) = data("float32", shape), [data("float32", shape[-1:], -1, 2).constant() for _ in "gb"]
    x = x.edited(uneven) if shape[-2] > 2 else x
    example(f"rms_{name}", rms_norm(x, gamma, epsilon=1e-6))
    example(f"l2_{name}", l2_norm(x, epsilon=1e-6))
    example(f"layer_{name}", group_norm(x, gamma, beta, epsilon=1e-5, num_groups=1, sub_type=1))

for batch, channels, groups in [(1, 32, 8), (2, 18, 3), (3, 8, 8), (1, 12, 1)]:
    x, (gamma, beta) = (
        data("float32", (batch, 5, 4, channels)),
        [data("float32", (channels,)).constant() for _ in "gb"],
    )
    example(
        f"group_{groups}_of_{channels}",
        group_norm(x, gamma, beta, epsilon=1e-5, num_groups=groups, sub_type=0),
    )


def mixed(pick):
    kind = pick("kind")
    groups = pick("groups", 2, 3, 8, 32) if kind == "group" else 1
    *others, channels = pick.shape(*[4] if kind == "group" else [2, 3, 3, 4], growth=groups, is_solid=True)
    x = pick.numbers(1010)((*others, channels * groups))
    gamma, beta = (data("float32", (channels * groups,), -1, 2).constant() for _ in "gb")
    epsilon = pick("epsilon", 1e-6, 1e-5, 1e-2)
    if kind in ("rms", "l2"):
        return rms_norm(x, gamma, epsilon=epsilon) if kind == "rms" else l2_norm(x, epsilon=epsilon)
    return group_norm(x, gamma, beta, epsilon=epsilon, num_groups=groups, sub_type=int(kind == "layer"))


example.mixed("mixed_rms", "float32", mixed, 15, 9000, kind=["rms", "rms", "l2"])
example.mixed("mixed_groups", "float32", mixed, 10, kind=["group", "layer"])
