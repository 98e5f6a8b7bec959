import math
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generators.errors import InputError
from generators.language import load_spec
from generators.suite import pairwise
from generators.suite.picker import Picker

HEAD = "from generators.suite import *\nexample = Examples(Example)\nadd = builtin('ADD', np.add)\n"


@pytest.fixture
def cases_of(tmp_path):
    def load(text):
        (path := tmp_path / "mine.mod.py").write_text(HEAD + text)
        return {case.name: case.build() for case in load_spec(path)}

    return load


def test_an_examples_data_depend_on_its_name_alone(cases_of):
    line = "example('{}', add(data('float32', (9,)), data('float32', (9,))))\n"
    alone = cases_of(line.format("b"))["mine_b_float32"].invocations[0]
    both = cases_of(line.format("a") + line.format("b"))
    np.testing.assert_array_equal(alone.inputs, both["mine_b_float32"].invocations[0].inputs)
    assert not np.array_equal(alone.inputs, both["mine_a_float32"].invocations[0].inputs)
    assert not np.array_equal(*alone.inputs)


def test_a_quantised_result_spreads_over_its_type(cases_of):
    [case] = cases_of("example('x', add(data('int8', (99,)), data('int8', (99,), -40, 2)))").values()
    [expected] = case.invocations[0].expected
    assert (expected.min(), expected.max()) == (-128, 127)


def test_sizes_that_change_between_invocations_are_declared_unknown(cases_of):
    [case] = cases_of("x = dynamic('int32', (2, 3, 4), (6, 1, 4))\nexample('x', add(x, x))").values()
    assert [op.type for op in case.graph.main.operators] == ["RESHAPE", "ADD"]
    assert case.graph.main.output_tensors[0].shape_signature == (-1, -1, 4)
    assert [each.expected[0].shape for each in case.invocations] == [(2, 3, 4), (6, 1, 4)]


def test_a_mistake_is_reported_at_the_specs_line(cases_of):
    with pytest.raises(InputError, match=r"mine\.mod\.py:4.*broadcast"):
        cases_of("example('x', add(data('float32', (2,)), data('float32', (3,))))")


def test_sizes_are_grouped_and_the_largest_has_a_case_of_its_own(cases_of):
    cases = cases_of("example.sizes('x', 'int8', n=lambda type, n: add(data(type, (n,)), data(type, ())))")
    sizes = {name: [each.shape[0] for each in case.graph.main.output_tensors] for name, case in cases.items()}
    assert sizes.pop("mine_x_largest_int8") == [70_127]
    others = [size for each in sizes.values() for size in each]
    assert all(any(2**power < size < 2 ** (power + 1) for size in others) for power in range(3, 13))


@settings(max_examples=30)
@given(st.integers(), st.lists(st.integers(2, 5), min_size=2, max_size=6))
def test_in_a_covering_array_every_two_choices_meet_but_the_forbidden_ones(seed, counts):
    factors = {f"f{i}": {f"{i}.{j}": f"{i}.{j}" for j in range(count)} for i, count in enumerate(counts)}
    rows = dict(pairwise(seed, never=[("1.0", "0.0")], **factors))
    met = {pair for row in rows.values() for pair in combinations(vars(row).values(), 2)}
    wanted = {pair for a, b in combinations(factors.values(), 2) for pair in product(a, b)}
    assert met == wanted - {("0.0", "1.0")}
    assert len(rows) <= 2 * math.prod(sorted(counts)[-2:]) + 2


def test_a_mixed_case_sees_a_loops_variables_as_they_were_when_it_was_declared(cases_of):
    cases = cases_of(
        "def vector():\n    return data('float32', (size,))\n"
        "def declare():\n    for rows in (2, 3):\n"
        "        layer = lambda pick: add(vector(), data('float32', (rows, 1)))\n"
        "        example.mixed(f'{rows}x{size}', 'float32', layer, 1)\n"
        "for size in (4, 5):\n    declare()\n"
    )
    assert {name: case.graph.main.output_tensors[0].shape for name, case in cases.items()} == {
        f"mine_{rows}x{size}_float32": (rows, size) for rows in (2, 3) for size in (4, 5)
    }


def test_a_mistake_in_a_mixed_case_is_reported_at_its_line(cases_of):
    with pytest.raises(InputError, match=r"mine\.mod\.py:5.*ZeroDivisionError"):
        cases_of("def layer(pick):\n    return 1 / 0\nexample.mixed('x', 'int8', layer)")


def test_in_a_few_rows_of_a_picker_nearly_every_two_choices_meet_and_sizes_keep_their_limit():
    pick, rows, shapes = Picker("seed", "int8", 5000, {}), [], []
    for _ in range(16):
        pick.next_row()
        rows.append([(factor, pick(factor, 0, 1, 2)) for factor in "abcde"])
        shapes.append(pick.shape(3))
    # Independent draws would leave out 14 of the 90.
    assert len({pair for row in rows for pair in combinations(row, 2)}) >= 87
    assert max(map(math.prod, shapes)) <= 5000 and max(map(max, shapes)) > 1024
