"""LSTM and its sequence forms. Gates come in the order input, forget, cell, output."""

import numpy as np

from generators.suite import Examples, bias, builtin, data, pairwise, state, weights

example = Examples(Example)
BATCH, STEPS, DEPTH, UNITS = 2, 3, 5, 6
NO_NORMS = [None] * 4


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(x, *operands, cell_clip=0, proj_clip=0, **_):
    inputs, recurrent, peepholes, biases = operands[:4], operands[4:8], operands[8:11], operands[11:15]
    projection, projection_bias, output, memory, *norms = operands[15:]

    def gate(index, peephole=None):
        total = (
            x @ inputs[index].T + output @ recurrent[index].T + (0 if peephole is None else peephole * memory)
        )
        if norms[index] is not None:
            total = norms[index] * (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True)
        return total + biases[index]

    forget = sigmoid(gate(1, peepholes[1]))
    admit = 1 - forget if inputs[0] is None else sigmoid(gate(0, peepholes[0]))
    memory[:] = (forget * memory + admit * np.tanh(gate(2))).clip(-(cell_clip or np.inf), cell_clip or np.inf)
    hidden = sigmoid(gate(3, peepholes[2])) * np.tanh(memory)
    if projection is not None:
        hidden = (hidden @ projection.T + projection_bias).clip(-(proj_clip or np.inf), proj_clip or np.inf)
    output[:] = hidden
    return hidden


def sequence(x, *cell, time_major, **options):
    axis = 0 if time_major else 1
    return np.stack([step(each, *cell, **options) for each in np.moveaxis(x, axis, 0)], axis)


def both_ways(x, *cells, merge_outputs, **options):
    axis = 0 if options["time_major"] else 1
    backward = sequence(np.flip(x, axis), *cells[17:34], *cells[36:38], *NO_NORMS, **options)
    outputs = sequence(x, *cells[:17], *cells[34:36], *NO_NORMS, **options), np.flip(backward, axis)
    return np.concatenate(outputs, -1) if merge_outputs else outputs


def cell(coupled=False, peepholes=False, projected=False, normalized=False, type="float32", sizes=None):
    """The weights, the state and the layer norms. A coupled cell has no input gate."""
    batch, depth, units = sizes or (BATCH, DEPTH, UNITS)
    outputs = 4 if projected else units

    def gates(shape, count=4, type=type):
        # Larger cells have smaller weights, or their gates would saturate.
        peaks = [min(1, 3 / shape[-1] ** 0.5)]
        return [
            None if coupled and not index else weights(type, shape, peaks=peaks) for index in range(count)
        ]

    return (
        [
            *gates((units, depth)),
            *gates((units, outputs)),
            *(gates((units,), 3) if peepholes else [None] * 3),
            *[None if coupled and not index else bias(units) for index in range(4)],
            *([weights(type, (outputs, units)), bias(outputs)] if projected else [None] * 2),
        ],
        [state((batch, outputs)), state((batch, units))],
        gates((units,), type="float32") if normalized else NO_NORMS,
    )


lstm = builtin("LSTM", step)
forwards = builtin("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence)
bidirectional = builtin("BIDIRECTIONAL_SEQUENCE_LSTM", both_ways)

KINDS = {
    "plain": ({}, {}),
    "coupled": ({"coupled": True}, {}),
    "peepholes": ({"peepholes": True}, {}),
    "projected": ({"projected": True}, {}),
    "clipped": ({"projected": True}, {"cell_clip": 0.5, "proj_clip": 0.75}),
    "hybrid": ({"type": "int8"}, {}),
    "normalized": ({"normalized": True, "peepholes": True}, {}),
}

for name, (parts, clips) in KINDS.items():
    options = {"fused_activation_function": "TANH", **clips}
    (matrices, states, norms), (back_matrices, back_states, _) = cell(**parts), cell(**parts)
    example(
        name,
        lstm(data("float32", (BATCH, DEPTH), -1, 1), *matrices, *states, *norms, **options),
        invocations=3,
    )
    for order, shape in {"batch_major": (BATCH, STEPS, DEPTH), "time_major": (STEPS, BATCH, DEPTH)}.items():
        x, options["time_major"] = data("float32", shape, -1, 1), order == "time_major"
        example(f"sequence_{order}_{name}", forwards(x, *matrices, *states, *norms, **options), invocations=2)
        for outputs, merge in {} if any(norms) else {"apart": False, "merged": True}.items():
            operands = *matrices, *back_matrices, *states, *back_states, *[None] * 9
            y = bidirectional(x, *operands, merge_outputs=merge, **options)
            example(f"bidirectional_{order}_{outputs}_{name}", y, invocations=2)

for name, row in pairwise(
    coupled={"": False, "coupled": True},
    peepholes={"": False, "peepholes": True},
    projected={"": False, "projected": True},
    normalized={"": False, "normalized": True},
    type={"": "float32", "hybrid": "int8"},
    clips={"": {}, "clipped": {"cell_clip": 0.5, "proj_clip": 0.75}},
    time_major={"": False, "time_major": True},
):
    matrices, states, norms = cell(row.coupled, row.peepholes, row.projected, row.normalized, row.type)
    x = data("float32", (STEPS, BATCH, DEPTH) if row.time_major else (BATCH, STEPS, DEPTH), -1, 1)
    options = {"fused_activation_function": "TANH", "time_major": row.time_major, **row.clips}
    example(f"pairs_{name}", forwards(x, *matrices, *states, *norms, **options), invocations=2)

# The batch, the input's depth, the units and the steps.
for name, (*sizes, steps) in {"wide": (5, 47, 79, 2), "long": (1, 16, 19, 37)}.items():
    for kind, type in {"": "float32", "_hybrid": "int8"}.items():
        (matrices, states, norms), x = (
            cell(type=type, sizes=sizes),
            data("float32", (sizes[0], steps, sizes[1]), -1, 1),
        )
        y = forwards(x, *matrices, *states, *norms, fused_activation_function="TANH", time_major=False)
        example(f"sequence_{name}{kind}", y)

# All in integers. Of the five intermediates, a cell with no layer norms reads only the last one's scale.
intermediates = [Internal(f"intermediate_{index}", "int8", (0,), scale=2**-7) for index in range(5)]
states = state((BATCH, UNITS), "int8", 2**-7), state((BATCH, UNITS), "int16", 2**-12)
for order, shape in {"batch_major": (BATCH, STEPS, DEPTH), "time_major": (STEPS, BATCH, DEPTH)}.items():
    options = {"fused_activation_function": "TANH", "time_major": order == "time_major"}
    y = forwards(
        data("int8", shape, -1, 1),
        *cell(type="int8")[0],
        *states,
        *NO_NORMS,
        intermediates=intermediates,
        **options,
    )
    example(f"sequence_{order}", y.to("int8", 2**-7), invocations=2)


def mixed(pick):
    name, type = pick("op"), pick("weights")
    *sizes, steps = pick.sizes(
        lambda b, d, u, t: max(b * t / 4, 2) * (u + 2) * (d + u + 2) + 200 * t,
        "batch",
        "depth",
        "units",
        "steps",
    )
    sizes[2] += 2
    parts = {part: pick.flag(part) for part in ("coupled", "peepholes", "projected", "normalized")}
    matrices, states, norms = cell(**parts, type=type, sizes=sizes)
    options = {"fused_activation_function": "TANH", "cell_clip": pick("cell_clip", 0.0, 0.5, 10.0)}
    options |= {"proj_clip": pick("proj_clip", 0.0, 0.75) * parts["projected"]}
    options |= {"asymmetric_quantize_inputs": type == "int8" and pick.flag("asymmetric")}
    if name == "LSTM":
        return lstm(data("float32", sizes[:2], -1, 1), *matrices, *states, *norms, **options)
    time_major = pick.flag("time_major")
    x = data("float32", (steps, *sizes[:2]) if time_major else (sizes[0], steps, sizes[1]), -1, 1)
    return forwards(x, *matrices, *states, *norms, time_major=time_major, **options)


for name, type in {"mixed": "float32", "mixed_hybrid": "int8"}.items():
    ops = [lstm.name, forwards.name, forwards.name]
    example.mixed(name, "float32", mixed, 12, 12_000, invocations=2, op=ops, weights=[type])
