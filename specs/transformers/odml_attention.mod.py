"""The composite odml.scaled_dot_product_attention, on [batch, tokens, heads, depth]. Heads may share keys."""

import numpy as np

from generators.suite import Examples, builtin, composite, data, pairwise, values

example = Examples(Example)
add, mul, matmul, transpose = map(builtin, ["ADD", "MUL", "BATCH_MATMUL", "TRANSPOSE"])


def answer(query, key, value, mask, scale):
    key, value = (each.repeat(query.shape[2] // each.shape[2], 2) for each in (key, value))
    scores = np.einsum("bthd,bshd->bhts", query, key) * scale + mask
    shares = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
    return np.einsum("bhts,bshd->bthd", shares, value)


def in_builtins(query, key, value, mask, scale):
    shared = np.arange(query.shape[2], dtype=np.int32) * key.shape[2] // query.shape[2]
    key, value = (builtin("GATHER")(each, shared, axis=2) for each in (key, value))
    query, key, value = (transpose(each, [0, 2, 1, 3]) for each in (query, key, value))
    shares = builtin("SOFTMAX")(add(mul(matmul(query, key, adj_y=True), scale), mask), beta=1.0)
    return transpose(matmul(shares, value), [0, 2, 1, 3])


attention = composite("odml.scaled_dot_product_attention", answer, in_builtins)

for name, row in pairwise(
    queries={"decode": 1, "prefill": 8, "odd_prefill": 19},
    keys={"": 32, "long_cache": 79},
    key_heads={"": 4, "grouped": 2, "one_key_head": 1},
    depth={"": 8, "deep": 64},
    hidden={"": -1e9, "infinite_mask": -np.inf},
):
    query = data("float32", (1, row.queries, 4, row.depth), -1, 1)
    key, value = (data("float32", (1, row.keys, row.key_heads, row.depth)) for _ in "kv")
    # Converters store the scale as a float32, and XNNPACK reads it as one whatever its width.
    scale = float(np.float32(row.depth**-0.5))
    causal = np.where(np.tri(row.queries, row.keys, row.keys - row.queries - 3), 0, row.hidden)
    example(name, attention(query, key, value, values("float32", causal[None, None]), scale=scale))


def mixed(pick):
    heads, key_heads = pick("heads", (1, 1), (4, 4), (4, 1), (8, 2), (6, 3), (3, 3))
    queries, keys, depth = pick.sizes(
        lambda q, k, d: heads * max(q * (k + q) * max(d / 32, 1), (k + q) * d), "queries", "keys", "depth"
    )
    keys, batch = keys + queries, pick("batch", 1, 1, 1, 2)
    query = data("float32", (batch, queries, heads, depth), *pick("range", (-1, 1), (-1, 1), (-20, 20)))
    key, value = (data("float32", (batch, keys, key_heads, depth)) for _ in "kv")
    seen = np.tri(queries, keys, keys - queries - 1)
    seen -= np.tri(queries, keys, keys // 2 - queries - 1) * (
        pick.flag("sliding window") and keys > 2 * queries + 2
    )
    mask = values("float32", np.where(seen, 0, pick("hidden", -1e9, -np.inf))[None, None])
    return attention(query, key, value, mask, scale=float(np.float32(pick("scale", 1, 1, 0.5) * depth**-0.5)))


example.mixed("mixed", "float32", mixed, 12, 16_000, queries=[1, 1, 2, 8, 19, 35], depth=[8, 20, 32, 64, 128])
