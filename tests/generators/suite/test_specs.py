"""The project's own specs, as a whole: what they cover, and that the operator table agrees with them."""

from fnmatch import filter as matching
from pathlib import Path

import numpy as np
import pytest

from comparator.expectations.case_lists import read_entries
from generators.language import load_spec
from generators.operators import OPERATORS, Arithmetic, Domain, Site, describe, stored_results
from generators.suite.calls import Expression
from tests.generators.suite.definitions import DEFINITIONS

SPECS = Path(__file__).parents[3] / "specs"
WITHOUT_CASES = ("DENSIFY", "STABLEHLO_")


@pytest.fixture(scope="module")
def loaded():
    """The cases; the operators that some spec answers itself; and the calls that the table answered."""
    answered, from_table, answer = set(), [], Expression._answer

    def recording(call, reals):
        results = answer(call, reals)
        if call.answer:
            answered.add(call.builtin)
        elif call.builtin not in DEFINITIONS or max(max(each.shape, default=0) for each in results) < 300:
            from_table.append((call, reals, results))
        return results

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Expression, "_answer", recording)
        specs = [spec for path in sorted(SPECS.rglob("*.mod.py")) for spec in load_spec(path)]
        cases = [spec.build() for spec in specs]
    return cases, answered, from_table


@pytest.fixture(scope="module")
def cases(loaded):
    return loaded[0]


def builtins_of(cases):
    return {op.type for case in cases for op in case.graph.all_operators()}


def one_operator_cases(cases):
    """Each with its operator, and that operator's operands in the first invocation."""
    for case in cases:
        main = case.graph.main
        op = main.operators[0]
        if len(main.operators) == 1 and not case.typed and not case.graph.is_stateful and describe(op).kernel:
            given = dict(zip(main.inputs, case.invocations[0].inputs, strict=True))
            values = [
                None if index < 0 else given.get(index, main.tensors[index].value) for index in op.inputs
            ]
            yield case, Site(op, main.operands(op), main.results(op)), values


def test_the_suite_is_broad_and_its_names_are_distinct(cases):
    assert len({case.name for case in cases}) == len(cases) >= 3000
    assert len(builtins_of(cases)) >= 120


def test_every_operator_with_a_kernel_has_a_static_and_a_dynamic_case(cases):
    wanted = {
        name
        for name, info in OPERATORS.items()
        if info.kernel and info.arithmetic is not Arithmetic.RECURRENT and not name.startswith(WITHOUT_CASES)
    }
    assert wanted - builtins_of(case for case in cases if case.origin.parent.name == "dynamic") == set()
    assert wanted - builtins_of(case for case in cases if case.origin.parent.name != "dynamic") == set()


def test_the_table_gives_the_answers_that_the_specs_state(cases):
    for case, site, values in one_operator_cases(cases):
        results = stored_results(*site[:3], values)
        assert results is not None or case.origin.parent.name == "found", case.name
        for tensor, ours, theirs in zip(
            site.results, results or (), case.invocations[0].expected, strict=False
        ):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), case.name
            if tensor.quantization:
                # A tie may fall either way.
                assert np.abs(ours.astype(int) - theirs).max(initial=0) <= 1, case.name
            elif ours.dtype.kind in "fc":
                assert np.allclose(ours, theirs, rtol=1e-6, atol=1e-12, equal_nan=True), case.name
            else:
                assert np.array_equal(ours, theirs), case.name


def test_an_answer_from_the_table_is_checked_against_something_independent(loaded):
    """The test above checks the operators that some spec answers itself, and this one the others."""
    _, answered, from_table = loaded
    checked = set()
    for call, reals, results in from_table:
        if call.builtin in DEFINITIONS and max(max(each.shape, default=0) for each in reals) < 300:
            options = {
                key: value for key, value in call.options.items() if key != "fused_activation_function"
            }
            defined = DEFINITIONS[call.builtin](*reals, **options)
            for ours, theirs in zip(
                results, defined if isinstance(defined, tuple) else [defined], strict=True
            ):
                assert ours.shape == np.shape(theirs), (call.builtin, options)
                assert np.allclose(ours * 1.0, theirs, rtol=1e-6, atol=1e-6), (call.builtin, options)
            checked.add(call.builtin)
    assert {call.builtin for call, *_ in from_table} - answered - checked == set()


def test_the_operands_that_the_table_calls_valid_give_the_declared_shapes(cases):
    checked = set()
    for case, site, values in one_operator_cases(cases):
        info = describe(site.op.type)
        # Masks and bags cannot be told from shapes, and a dynamic case declares no real ones.
        if site.op.type in ("STRIDED_SLICE", "EMBEDDING_LOOKUP_SPARSE") or case.origin.parent.name in (
            "found",
            "dynamic",
        ):
            continue
        for place, operand in enumerate(info.operands[: len(values)]):
            if operand.domain is Domain.SORTED_INDEX or not (operand.fitting or operand.limit):
                continue
            shape, dtype = values[place].shape, values[place].dtype
            if operand.fitting:
                values[place] = np.resize(operand.fitting(site), shape).astype(dtype)
            else:
                from_the_top = -1 - np.indices(shape)[0] if shape else -1
                values[place] = np.resize(from_the_top % np.array(operand.limit(site)), shape).astype(dtype)
            checked.add(site.op.type)
        if site.op.type in checked:
            results = stored_results(*site[:3], values)
            assert results and [each.shape for each in results] == [t.shape for t in site.results], case.name
    assert len(checked) > 40


def test_few_answers_are_constant(cases):
    """Such a case would pass on a kernel that ignores its input."""
    computed = [
        expected
        for case, site, _ in one_operator_cases(cases)
        if describe(site.op.type).arithmetic is not Arithmetic.EXACT
        and (expected := case.invocations[0].expected[0]).size > 8
    ]
    assert sum((each == each.flat[0]).all() for each in computed) < len(computed) / 200


@pytest.mark.parametrize("path", sorted(SPECS.glob("known_faults/*.txt")), ids=lambda path: path.stem)
def test_every_known_fault_names_a_case_and_a_reason(cases, path):
    names = [case.name for case in cases]
    for entry in read_entries(path):
        assert entry.reason and matching(names, entry.pattern), entry.pattern


def test_the_smoke_tier_is_small_and_names_cases_of_every_kind(cases):
    folders = {case.name: case.origin.parent.name for case in cases}
    names = {entry.pattern for entry in read_entries(SPECS / "smoke.txt")}
    assert names <= folders.keys() and len(names) == 330
    assert names >= {case.name for case in cases if case.is_mixed}
    assert {folders[name] for name in names} >= {"mixed", "transformers", "control_flow", "dynamic", "fusion"}
