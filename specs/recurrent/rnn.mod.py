"""RNN and its sequence forms. The state carries over from one invocation to the next."""

import numpy as np

from generators.suite import Examples, bias, builtin, data, state, weights

example = Examples(Example)
FUNCTIONS = {"TANH": np.tanh, "RELU": lambda x: x.clip(0), "RELU6": lambda x: x.clip(0, 6)}
BATCH, STEPS, DEPTH, UNITS = 2, 4, 5, 7


def step(x, w, recurrent, b, hidden, fused_activation_function, **_):
    hidden[:] = FUNCTIONS[fused_activation_function](x @ w.T + hidden @ recurrent.T + b)
    return hidden.copy()


def sequence(x, *cell, time_major, **options):
    axis = 0 if time_major else 1
    return np.stack([step(each, *cell, **options) for each in np.moveaxis(x, axis, 0)], axis)


def both_ways(x, *cells, merge_outputs, **options):
    axis = 0 if options["time_major"] else 1
    x_backward = x if cells[8] is None else cells[8]
    outputs = (
        sequence(x, *cells[:4], **options),
        np.flip(sequence(np.flip(x_backward, axis), *cells[4:8], **options), axis),
    )
    return np.concatenate(outputs, -1) if merge_outputs else outputs


def cell(type="float32", batch=BATCH, depth=DEPTH, units=UNITS, peaks=(1,)):
    matrices = [weights(type, (units, size), peaks=peaks) for size in (depth, units)]
    return *matrices, bias(units), state((batch, units))


rnn = builtin("RNN", step)
forwards = builtin("UNIDIRECTIONAL_SEQUENCE_RNN", sequence)
bidirectional = builtin("BIDIRECTIONAL_SEQUENCE_RNN", both_ways)

for activation in FUNCTIONS:
    name, options = activation.lower(), {"fused_activation_function": activation}
    example(name, rnn(data("float32", (BATCH, DEPTH), -1, 1), *cell(), **options), invocations=3)
    for order, shape in {"batch_major": (BATCH, STEPS, DEPTH), "time_major": (STEPS, BATCH, DEPTH)}.items():
        x, options["time_major"] = data("float32", shape, -1, 1), order == "time_major"
        example(f"sequence_{order}_{name}", forwards(x, *cell(), **options), invocations=2)
        for outputs, merge in {"apart": False, "merged": True}.items():
            y = bidirectional(x, *cell(), *cell(), None, None, None, merge_outputs=merge, **options)
            example(f"bidirectional_{order}_{outputs}_{name}", y, invocations=2)

for name, asymmetric in {"hybrid": False, "hybrid_asymmetric": True}.items():
    options = {"fused_activation_function": "TANH", "asymmetric_quantize_inputs": asymmetric}
    example(name, rnn(data("float32", (BATCH, DEPTH), -1, 1), *cell("int8"), **options), invocations=3)

for order, shape in {"batch_major": (BATCH, STEPS, DEPTH), "time_major": (STEPS, BATCH, DEPTH)}.items():
    operands = data("float32", shape, -1, 1), *cell("int8"), *cell("int8"), None, None, None
    options = {"fused_activation_function": "TANH", "time_major": order == "time_major"}
    example(f"bidirectional_{order}_hybrid", bidirectional(*operands, merge_outputs=False, **options))

for kind, type in {"": "float32", "_hybrid": "int8"}.items():
    large, options = cell(type, 11, 47, 79, peaks=[0.1]), {"fused_activation_function": "TANH"}
    example(f"wide{kind}", rnn(data("float32", (11, 47), -1, 1), *large, **options), invocations=2)
    example(
        f"sequence_long{kind}",
        forwards(data("float32", (11, 37, 47), -1, 1), *large, time_major=False, **options),
    )

# An auxiliary input with no weights of its own is the backward cell's input.
for order, shape in {"batch_major": (BATCH, STEPS, DEPTH), "time_major": (STEPS, BATCH, DEPTH)}.items():
    options = {
        "fused_activation_function": "TANH",
        "time_major": order == "time_major",
        "merge_outputs": False,
    }
    x, auxiliary = data("float32", shape, -1, 1), data("float32", shape, -1, 1)
    example(f"auxiliary_{order}", bidirectional(x, *cell(), *cell(), auxiliary, None, None, **options))


def mixed(pick):
    op, type = pick("op", rnn, forwards, bidirectional), pick("weights")
    batch, depth, units, steps = pick.sizes(
        lambda b, d, u, t: max(b * t / 8, 1) * u * (d + u) + 100 * t, "batch", "depth", "units", "steps"
    )
    cells = [cell(type, batch, depth, units, [1 / max(depth, units) ** 0.5]) for _ in range(2)]
    options = {"fused_activation_function": pick("activation", *FUNCTIONS)}
    options["asymmetric_quantize_inputs"] = type == "int8" and pick.flag("asymmetric")
    if op is rnn:
        return op(data("float32", (batch, depth)), *cells[0], **options)
    options["time_major"] = pick.flag("time_major")
    x = data("float32", (steps, batch, depth) if options["time_major"] else (batch, steps, depth))
    if op is forwards:
        return op(x, *cells[0], **options)
    return op(x, *cells[0], *cells[1], None, None, None, merge_outputs=pick.flag("merged"), **options)


example.mixed("mixed", "float32", mixed, 12, invocations=2, weights=["float32"])
example.mixed("mixed_hybrid", "float32", mixed, 6, invocations=2, weights=["int8"])
