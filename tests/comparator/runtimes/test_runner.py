import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from comparator.result import Verdict
from comparator.runtimes.runner import RunFailed, Runner, WorkerDied, runner
from generators.builder import GraphBuilder
from generators.case import Invocation

MISBEHAVING = Path(__file__).with_name("misbehaving.py")
SCRIPTED = f"{MISBEHAVING}:Scripted"
SEGFAULT, HANG, REFUSE, RAISE, GIVE_NONE, CORRUPT, EXIT = range(-1, -8, -1)


def asking(action=0):
    return [Invocation((np.float32([action, 0, 0]),))]


def process_and_loads(runtime, graph, action=0):
    return runtime.run(graph, asking(action), 60).outputs[0][0].tolist()


@pytest.mark.parametrize(
    ("action", "verdict", "words"),
    [
        (SEGFAULT, Verdict.CRASH, "died of SIGSEGV: kernel 7 overran its buffer"),
        (HANG, Verdict.TIMEOUT, "no answer in 0.5 s"),
        (REFUSE, Verdict.UNSUPPORTED, "no such kernel"),
        (RAISE, Verdict.CRASH, "KeyError: 'scale' (misbehaving.py, line"),
        (GIVE_NONE, Verdict.CRASH, "gave NoneType, not a list"),
        (EXIT, Verdict.CRASH, "SystemExit: 4"),
    ],
)
def test_a_failure_is_a_verdict_and_the_next_run_works(doubling, capfd, action, verdict, words):
    runtime = runner(SCRIPTED)
    with pytest.raises(RunFailed) as raised:
        runtime.run(doubling, asking(action), 0.5 if action == HANG else 60)
    assert raised.value.verdict is verdict
    assert words in raised.value.message
    assert "chatter" not in raised.value.message
    assert process_and_loads(runtime, doubling)
    assert capfd.readouterr() == ("", "")


def test_a_model_is_not_blamed_for_what_an_earlier_case_did_to_the_worker(doubling):
    runtime = Runner(SCRIPTED)
    first, _ = process_and_loads(runtime, doubling, CORRUPT)
    runtime.new_case()
    run = runtime.run(replace(doubling), asking(), 60)
    second, loads = run.outputs[0][0].tolist()
    assert (second != first, loads) == (True, 1)
    assert "SIGABRT" in run.earlier_death


def test_a_death_within_one_case_is_retried_only_for_the_reference(doubling):
    candidate, reference = Runner(SCRIPTED), Runner(SCRIPTED, "reference")
    for runtime in (candidate, reference):
        process_and_loads(runtime, doubling, CORRUPT)
    assert process_and_loads(reference, replace(doubling))[1] == 1
    with pytest.raises(WorkerDied):
        process_and_loads(candidate, replace(doubling))


@pytest.mark.parametrize("name", ["DiesOnFourthRun", "DiesOnFourthLoad"])
def test_a_death_after_so_many_runs_is_not_put_down_to_earlier_cases(doubling, name):
    runtime = Runner(f"{MISBEHAVING}:{name}")
    for _ in range(3):
        process_and_loads(runtime, replace(doubling))
        runtime.new_case()
    with pytest.raises(WorkerDied):
        process_and_loads(runtime, doubling)


def test_a_death_that_does_not_come_back_is_still_a_crash(doubling, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKER", str(marker := tmp_path / "die"))
    runtime = Runner(f"{MISBEHAVING}:DiesOnce")
    process_and_loads(runtime, replace(doubling))
    runtime.new_case()
    marker.touch()
    with pytest.raises(WorkerDied, match=r"SIGABRT.*in a fresh worker this case survives"):
        process_and_loads(runtime, doubling)


def test_a_loaded_model_gets_other_shapes_until_it_is_unloaded(doubling):
    runtime = Runner("xnnpack")
    for size in (3, 7, 2):
        x = np.arange(size, dtype=np.float32)
        np.testing.assert_array_equal(runtime.run(doubling, [Invocation((x,))], 60).outputs[0][0], 2 * x)
    assert runtime.loads == 1
    runtime.unload(doubling)
    runtime.run(doubling, asking(), 60)
    assert runtime.loads == 2


def test_the_reference_does_not_get_the_candidates_threads(doubling, ramp, monkeypatch):
    monkeypatch.setenv("NUM_THREADS", "2")
    for role, threads in (("candidate", "2"), ("reference", "")):
        assert Runner(f"{MISBEHAVING}:Environment", role).run(doubling, ramp, 60).outputs[0][0][3] == threads


def test_start_up_is_not_timed(doubling):
    assert Runner(f"{MISBEHAVING}:SlowToStart").run(doubling, asking(), 1).outputs


def test_only_a_stateless_graph_stays_loaded(doubling):
    runtime = runner(SCRIPTED)
    process, loads = process_and_loads(runtime, doubling)
    assert process_and_loads(runtime, doubling) == [process, loads]
    builder = GraphBuilder()
    x = builder.input("x", "float32", (3,))
    stateful = builder.build(
        [builder.apply("ADD", [x, builder.tensor("v", "float32", (3,), is_variable=True)])]
    )
    assert [process_and_loads(runtime, stateful)[1] for _ in range(2)] == [loads + 1, loads + 2]


def test_roles_and_threads_have_their_own_workers(doubling):
    def process(role):
        return process_and_loads(runner(SCRIPTED, role), doubling)[0]

    with ThreadPoolExecutor(1) as pool:
        in_thread = pool.submit(process, "candidate").result()
    assert len({in_thread, process("candidate"), process("reference"), process("candidate")}) == 3


def test_an_abandoned_run_does_not_answer_the_next(doubling, ramp):
    runtime = runner("litert-ref")
    runtime.start(doubling, asking(7), 60)
    assert runtime.run(doubling, ramp, 60).outputs[0][0].tolist() == [2, 4, 6]


def test_workers_have_telemetry_off_and_see_the_environment_change(doubling, ramp, monkeypatch):
    for board in ("a", "b"):
        monkeypatch.setenv("BOARD", board)
        outputs = runner(f"{MISBEHAVING}:Environment").run(doubling, ramp, 60).outputs
        assert outputs[0][0].tolist() == ["1", "1", board, ""]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=0, min_side=0, max_side=40)), max_size=9
    )
)
def test_arrays_of_any_size_cross_unchanged(kinds):
    random = np.random.default_rng(0)
    arrays = [random.integers(0, 2, shape, np.uint8).astype(dtype).T for dtype, shape in kinds]
    builder = GraphBuilder()
    graph = builder.build([builder.input("x", "float32", (1,))])
    *echoed, forms = runner(f"{MISBEHAVING}:Echo").run(graph, [Invocation(tuple(arrays))], 60).outputs[0]
    assert forms.tolist() == [True, 0]
    for array, echo in zip(arrays, echoed, strict=True):
        np.testing.assert_array_equal(echo, array)
        assert echo.shape == array.shape


def test_a_forked_child_leaves_its_parents_worker_alone(doubling):
    runtime = runner(SCRIPTED)
    own, _ = process_and_loads(runtime, doubling)
    context = multiprocessing.get_context("fork")
    seen = context.SimpleQueue()
    child = context.Process(
        target=lambda: (seen.put(process_and_loads(runtime, doubling)[0]), runtime.close())
    )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join()
    assert child.exitcode == 0
    assert seen.get() != own
    assert process_and_loads(runtime, doubling)[0] == own


SCRIPT = """
import glob, os
import numpy as np
from comparator.runtimes.runner import RunFailed, allow_fork, runner
from generators.case import Invocation
from generators.builder import GraphBuilder

def run(name, action, size=3):
    builder = GraphBuilder()
    x = builder.input("x", "float32", (1,))
    graph = builder.build([builder.apply("ADD", [x, builder.constant(np.ones(size, np.float32))], (size,))])
    return runner(name).run(graph, [Invocation((np.float32([action]),))], 600)
"""
HANGING_COMMAND = """cmd:sh -c 'sleep 1000 & echo $$ $! $PPID > "$MARKER"; wait' {model} {output}"""


@pytest.mark.parametrize(
    ("name", "start", "signal_number"),
    [
        (SCRIPTED, "", signal.SIGKILL),
        (SCRIPTED, "allow_fork()", signal.SIGINT),
        (HANGING_COMMAND, "allow_fork()", signal.SIGKILL),
        (HANGING_COMMAND, "", signal.SIGINT),
    ],
    ids=["class-killed", "class-interrupted", "command-killed", "command-interrupted"],
)
def test_nothing_outlives_the_parent(tmp_path, eventually, is_gone, name, start, signal_number):
    """The script has no __main__ guard, and its model is large enough to go through a file."""
    (scratch := tmp_path / "tmp").mkdir()
    marker = tmp_path / "processes"
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    (script := tmp_path / "script.py").write_text(
        f"{SCRIPT}\n{handler}\n{start}\nrun({name!r}, {HANG}, 2**17)"
    )
    environment = os.environ | {"TMPDIR": str(scratch), "MARKER": str(marker)}
    with subprocess.Popen([sys.executable, script], env=environment, stderr=subprocess.DEVNULL) as parent:
        try:
            eventually(lambda: marker.exists() and marker.read_text().endswith("\n"))
            assert list(scratch.glob("*/*.tflite"))
        finally:
            parent.send_signal(signal_number)
    eventually(lambda: all(map(is_gone, marker.read_text().split())) and not list(scratch.iterdir()))


SOAK = f"""
allow_fork()
def held():
    return len(os.listdir("/dev/fd")), len(glob.glob(os.environ["TMPDIR"] + "/**", recursive=True))
for number in range(601):
    try:
        run({SCRIPTED!r}, {SEGFAULT} if number % 30 == 1 else {REFUSE} if number % 7 == 1 else 0, 2**17)
    except RunFailed:
        pass
    if number in (0, 600):
        print(held())
"""


def test_a_soak_with_crashes_leaves_no_descriptor_or_file(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT + SOAK], env=environment, text=True)
    first, last = printed.splitlines()
    assert first == last
    assert not list(tmp_path.iterdir())


def test_a_command_that_gets_only_raw_files_has_fixed_shapes():
    assert Runner("cmd:cp {input_dir} {output_dir}").traits.fixed_shapes
    assert not Runner("cmd:cp {input} {output}").traits.fixed_shapes


def large_model(count):
    builder = GraphBuilder()
    tensors = [builder.input("x", "float32", (2**21,))]
    for _ in range(count):
        tensors.append(builder.apply("ADD", [tensors[-1], tensors[0]]))
    return builder.build(tensors[1:])


def test_large_outputs_outlive_later_runs_and_the_worker():
    runtime, x = Runner("litert-opt"), np.arange(2**21, dtype=np.float32)
    run = runtime.run(large_model(2), [Invocation((x,)), Invocation((-x,))], 60)
    runtime.run(large_model(2), [Invocation((0 * x,))], 60)
    runtime.close()
    run.outputs[0][0] += x
    np.testing.assert_array_equal(run.outputs, [[3 * x, 3 * x], [-2 * x, -3 * x]])


def files():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "memfd:tensors" in line}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_early_run_takes_no_memory_and_no_time_until_it_is_finished():
    gc.collect()
    runtime, graph, x = Runner("litert-opt"), large_model(2), np.ones(2**21, np.float32)
    earlier = runtime.run(graph, [Invocation((x,))], 60).outputs[0]
    before = files()
    runtime.start(graph, [Invocation((-x,))], 1, is_early=True)
    time.sleep(1.1)
    assert not runtime.has_finished()
    np.testing.assert_array_equal(earlier, [2 * x, 3 * x])
    del earlier
    later = runtime.finish().outputs[0]
    assert files() == before
    np.testing.assert_array_equal(later, [-2 * x, -3 * x])


@pytest.mark.parametrize(("action", "verdict"), [(SEGFAULT, Verdict.CRASH), (HANG, Verdict.TIMEOUT)])
def test_an_early_run_fails_as_any_other(doubling, action, verdict):
    runtime = runner(SCRIPTED)
    runtime.start(doubling, asking(action), 0.5 if action == HANG else 60, is_early=True)
    with pytest.raises(RunFailed) as raised:
        runtime.finish()
    assert raised.value.verdict is verdict


def test_large_inputs_that_a_runtime_keeps_are_not_overwritten(doubling):
    runtime, x = Runner(f"{MISBEHAVING}:KeepsInputs"), np.arange(2**21, dtype=np.float32)
    for factor in (1, 2, 3):
        kept = runtime.run(doubling, [Invocation((factor * x,))], 60).outputs[0]
    np.testing.assert_array_equal(kept, [x, 2 * x, 3 * x])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_memory_of_dropped_outputs_is_filled_again_and_that_of_kept_ones_is_not():
    gc.collect()
    runtime, graph, x, others = Runner("litert-opt"), large_model(2), np.ones(2**21, np.float32), files()
    kept, dropped = runtime.run(graph, [Invocation((x,))], 60).outputs[0]
    first = files() - others
    del dropped
    later = runtime.run(graph, [Invocation((-x,))], 60).outputs[0]
    assert len(first) == 2 and first < files() and len(files() - others) == 3
    np.testing.assert_array_equal([kept, *later], [2 * x, -2 * x, -3 * x])


def test_outputs_that_a_forked_process_holds_are_not_overwritten():
    runtime, graph, x = Runner("litert-opt"), large_model(1), np.ones(2**21, np.float32)
    outputs = runtime.run(graph, [Invocation((x,))], 60).outputs[0]
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if not (child := os.fork()):
            os.read(reading, 1)
            os._exit(int(outputs[0].min() + 10))
    outputs.clear()
    runtime.run(graph, [Invocation((-x,))], 60)
    os.write(writing, b"!")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 12


def test_only_arrays_that_are_equal_throughout_share_their_memory():
    builder, first = GraphBuilder(), np.arange(2**22, dtype=np.float32)
    graph, other = builder.build([builder.input("x", "float32", (1,))]), first.copy()
    other[2**21] = -1
    arrays = (first, first.reshape(2, -1).copy(), other, first + 1)
    *echoed, _ = runner(f"{MISBEHAVING}:Echo").run(graph, [Invocation(arrays)], 60).outputs[0]
    assert [np.array_equal(*pair) for pair in zip(arrays, echoed, strict=True)] == [True] * 4
    assert [np.shares_memory(echoed[0], each) for each in echoed] == [True, True, False, False]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_large_outputs_are_freed_one_by_one_and_a_model_when_it_is_unloaded(eventually):
    def segments():
        return Path("/proc/self/maps").read_text().count("memfd:tensors")

    gc.collect()
    runtime, graph, before = Runner("litert-opt"), large_model(6), segments()
    outputs = runtime.run(graph, [Invocation((np.ones(2**21, np.float32),))], 60).outputs[0]
    each = (segments() - before) / 6
    del outputs[1:]
    assert segments() - before == each > 0
    worker = psutil.Process(runtime._worker._process.pid)
    loaded = worker.memory_info().rss
    runtime.unload(graph)
    eventually(lambda: worker.memory_info().rss < loaded - 6 * 2**23)
