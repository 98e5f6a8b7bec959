import tracemalloc

import numpy as np
import pytest

from generators.builder import GraphBuilder
from generators.graph.model import Quantization
from generators.operators import Evaluator, Site, compute, evaluator, pieces

RNG = np.random.default_rng(0)
WINDOW = {"stride_h": 2, "stride_w": 1, "dilation_h_factor": 2}


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def blocks(rows, depth):
    return (
        RNG.integers(-8, 8, (rows, depth)),
        "int4",
        Quantization.blockwise(RNG.random((rows, depth // 32)), 32),
    )


def layer(builtin, x, constants, shape, **options):
    builder = GraphBuilder()
    operands = [builder.input("x", "float32", x.shape), *(builder.constant(*each) for each in constants)]
    return builder.build([builder.apply(builtin, operands, shape, **options)])


@pytest.mark.parametrize(
    ("builtin", "x", "constants", "options"),
    [
        ("MUL", normal(3, 1, 40), [(normal(5, 1),)], {}),
        ("SOFTMAX", normal(3, 5, 40), [], {"beta": 1.0}),
        ("BATCH_MATMUL", normal(4, 1, 9, 6), [(normal(3, 7, 6),)], {"adj_y": True}),
        ("BATCH_MATMUL", normal(30, 11), [(normal(30, 7),)], {"adj_x": True}),
        ("FULLY_CONNECTED", normal(2, 3, 64), [blocks(7, 64), (normal(7),)], {"keep_num_dims": True}),
        ("CONV_2D", normal(2, 11, 6, 3), [(normal(4, 3, 3, 3),), (normal(4),)], WINDOW),
        ("CONV_2D", normal(41, 3, 1, 2), [(normal(2, 1, 1, 2),), (normal(2),)], WINDOW),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_pieces_give_what_the_whole_gives(monkeypatch, builtin, x, constants, options):
    main = layer(builtin, x, constants, (), **options).main
    [whole] = compute(Site.of(main, main.operators[0]), [x, *[None] * len(constants)])
    calls = []
    monkeypatch.setattr(evaluator, "compute", lambda *arguments: calls.append(1) or compute(*arguments))
    for module, name, size in [
        (evaluator, "PIECE", 16),
        (pieces, "PIECE", 16),
        (pieces, "_MATRIX_PIECE", 128),
        (pieces, "_WEIGHTS_PIECE", 128),
        (pieces, "_FEWEST_ROWS", 2),
    ]:
        monkeypatch.setattr(module, name, size)
    [result] = Evaluator(layer(builtin, x, constants, whole.shape, **options)).run([x])
    np.testing.assert_array_equal(result, whole.astype(np.float32))
    assert len(calls) > 2
    # A declared shape is only a placeholder once the inputs have been resized.
    [result] = Evaluator(
        layer(builtin, x, constants, (*whole.shape[:-2], 1, whole.shape[-1]), **options)
    ).run([x])
    assert result.shape == whole.shape


def test_a_vocabulary_is_never_dequantised_whole():
    x = normal(1, 512)
    run = Evaluator(layer("FULLY_CONNECTED", x, [blocks(8192, 512)], (1, 8192)))
    tracemalloc.start()
    run.run([x])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8192 * 512
