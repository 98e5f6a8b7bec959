"""The `tflite_comparator` command: picks a subcommand, prepares the process, and turns errors into messages."""

import atexit
import gc
import io
import os
import signal
import sys
from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from comparator.blas import loading_with_one_thread
from generators.errors import InputError

PROGRAM = "tflite_comparator"
COMMANDS = {
    "compare": "judge runtimes on models, packages and specs (the default)",
    "generate": "write specs or ONNX models as nnpackages with goldens",
    "golden": "create, check or update the goldens of nnpackages",
    "run": "run a model on one runtime, and dump its outputs or layers",
    "pack": "make an nnpackage of one or more models",
    "select": "cut operators out of a model, as a model of their own",
    "inspect": "show a model's operators, tensors and layers",
    "reduce": "shrink a failing model to the smallest case that fails alike",
    "fuzz": "look for faults with random valid models",
    "runtimes": "list the runtimes, with their versions",
    "merge": "join JSON reports, such as those of shards",
    "known-faults": "write or renew lists of known faults from JSON reports",
}
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""A verdict makes many small records and few cycles. At Python's 700 it walks them again and again."""


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return _main(argv)
    codes: list[int] = []
    # Registered first, so that it runs after the clean-up of workers and files.
    atexit.register(_exit_at_once, codes)
    codes.append(_main(None))
    return codes[0]


def _exit_at_once(codes: list[int]) -> None:
    """Python's own shutdown frees every module's objects, which takes a twentieth of a short run."""
    if codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


def _main(argv: Sequence[str] | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        run, args = _prepare(list(sys.argv[1:] if argv is None else argv))
        code = run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (InputError, OSError) as error:
        return _fail(f"error: {error}", 2)
    except Exception as error:
        from comparator.runtimes.runner import RunFailed

        if not isinstance(error, RunFailed):
            raise
        return _fail(f"{error.verdict}: {error.message}", error.verdict.exit_code)
    finally:
        # Only the clean-up is left, which a further Ctrl-C must not cut short.
        if argv is None:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
    return code


def _prepare(words: list[str]) -> tuple[Callable[[Namespace], int], Namespace]:
    # Imports make many objects and no garbage. Frozen, they are not walked again, in workers or at exit.
    gc.disable()
    try:
        with loading_with_one_thread():
            run, args = _parse(words)
            from comparator.runtimes.runner import allow_fork  # Loads NumPy, after --help has had its turn.

        allow_fork()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return run, args
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()


def _parse(words: list[str]) -> tuple[Callable[[Namespace], int], Namespace]:
    if words and words[0] in COMMANDS:
        name = words.pop(0)
        parser = ArgumentParser(f"{PROGRAM} {name}", description=COMMANDS[name])
    else:
        name, parser = "compare", _main_parser()
        _refuse_mistyped_command(words)
    module = import_module(f"comparator.cli.{name.replace('-', '_')}")
    module.add_arguments(parser)
    # Targets may follow options, which argparse cannot allow where there are further subcommands.
    return module.run, (parser.parse_intermixed_args if name == "compare" else parser.parse_args)(words)


def _main_parser() -> ArgumentParser:
    listed = "".join(f"\n  {name:<14}{purpose}" for name, purpose in COMMANDS.items())
    parser = ArgumentParser(
        PROGRAM,
        usage="%(prog)s TARGET... [options]\n       %(prog)s COMMAND ...",
        description="Runs TFLite models on a candidate runtime and on a reference, tells rounding from\n"
        f"faults, and names the operator.\n\ncommands, each with its own --help:{listed}",
        epilog="exit codes: 0 match or drift; 255 fault, crash or timeout; 2 error;\n"
        "  3 unsupported or no-reference\nenvironment: TOLERANCE, BACKENDS, NUM_THREADS, VERBOSE, NO_COLOR",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    return parser


class _ShowVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(PROGRAM, version("tflite-comparator"))
        parser.exit()


def _refuse_mistyped_command(words: list[str]) -> None:
    if (
        words
        and words[0].replace("-", "").replace("_", "").isalpha()
        and words[0][0] != "-"
        and not os.path.lexists(words[0])
    ):
        from difflib import get_close_matches

        close = get_close_matches(words[0].lower(), COMMANDS, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the commands are {', '.join(COMMANDS)}"
        raise InputError(f"{words[0]}: no such file or command; {hint}")


def _fail(message: str, code: int) -> int:
    from comparator.reports.terminal import harmless

    print(f"{PROGRAM}:", "\n".join(map(harmless, message.split("\n"))), file=sys.stderr)
    return code
