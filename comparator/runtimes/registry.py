"""The runtimes by name. Nothing here imports one: that is left to its worker."""

import os
import shlex
import shutil
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

from comparator.runtimes.contract import Traits
from generators.errors import InputError

ENTRY_POINT_GROUP = "tflite_comparator.runtimes"


class RuntimeSpec(NamedTuple):
    """How a worker makes a runtime."""

    target: str
    """module:Class"""
    arguments: tuple[object, ...] = ()
    traits: Traits | None = None
    """None where only the class can tell."""
    distributions: tuple[str, ...] = ()
    """The first of these that is installed gives the version."""
    reads_environment: bool = True
    """It may depend on the working directory and on any environment variable."""


class Listing(NamedTuple):
    name: str
    description: str
    version: str | None
    """None if it is not installed; empty for a form, such as cmd:COMMAND, that has no version."""
    install: str = ""
    """The command that installs it."""


class _Builtin(NamedTuple):
    description: str
    adapter: str
    traits: Traits
    module: str = "ai_edge_litert"
    distributions: tuple[str, ...] = ("ai-edge-litert",)
    extra: str = ""

    @property
    def install(self) -> str:
        return install_command(self.extra)

    def spec(self, *arguments: object) -> RuntimeSpec:
        target = f"comparator.runtimes.adapters.{self.adapter}"
        return RuntimeSpec(
            target, arguments, self.traits, self.distributions, reads_environment=bool(arguments)
        )


_INTERPRETER = Traits(signatures=True, models_at_once=4, shares_weights=True)
_GPU = Traits(signatures=True, overwrites_read_outputs=True, must_delegate=True, shares_weights=True)
_BUILTINS = {
    "litert-ref": _Builtin("LiteRT's reference kernels", "litert:ReferenceKernels", _INTERPRETER),
    "litert-opt": _Builtin(
        "LiteRT's optimised kernels, no delegate", "litert:OptimisedKernels", _INTERPRETER
    ),
    "xnnpack": _Builtin("LiteRT with its default XNNPACK delegate", "litert:Interpreter", _INTERPRETER),
    "litert-cpu": _Builtin("LiteRT's CompiledModel on the CPU", "compiled_model:Cpu", _INTERPRETER),
    "litert-gpu": _Builtin(
        "LiteRT's CompiledModel on the GPU, in float16", "compiled_model:Gpu", replace(_GPU, precision="fp16")
    ),
    "litert-gpu-fp32": _Builtin(
        "LiteRT's CompiledModel on the GPU, in float32", "compiled_model:GpuFloat32", _GPU
    ),
    "numpy": _Builtin(
        "Exact kernels in NumPy, rounded once",
        "numpy:NumpyRuntime",
        replace(_INTERPRETER, uses_kernels=True),
        "numpy",
        ("numpy",),
    ),
    "onert": _Builtin(
        "Samsung ONE's runtime",
        "onert:Onert",
        Traits(overwrites_read_outputs=True, runs_packages=True, models_at_once=4),
        "onert",
        ("onert",),
        "onert",
    ),
    "tflm": _Builtin(
        "TFLite Micro",
        "tflm:Micro",
        Traits(models_at_once=4, fixed_shapes=True),
        "tflite_micro",
        ("tflite-micro",),
        "tflm",
    ),
    "openvino": _Builtin(
        "OpenVINO on CPU",
        "openvino:OpenVino",
        Traits(models_at_once=4),
        "openvino",
        ("openvino",),
        "openvino",
    ),
    "tensorflow": _Builtin(
        "TensorFlow's tf.lite.Interpreter",
        "tensorflow:TensorFlowLite",
        _INTERPRETER,
        "tensorflow",
        ("tensorflow", "tensorflow-cpu"),
        "tensorflow",
    ),
}
_DELEGATE = _Builtin(
    "LiteRT with an external delegate library",
    "delegate:Delegate",
    Traits(signatures=True, must_delegate=True),
)
_COMMAND = _Builtin(
    "Any program: a board, a simulator, a script",
    "command:Command",
    Traits(times_itself=True),
    distributions=(),
)


def install_command(extra: str) -> str:
    return f"pip install 'tflite-comparator[{extra}]'" if extra else "pip install tflite-comparator"


def resolve(name: str) -> RuntimeSpec:
    if builtin := _BUILTINS.get(name):
        if find_spec(builtin.module) is None:
            raise InputError(f"the runtime {name} is not installed; install it with: {builtin.install}")
        return builtin.spec()
    form, colon, rest = name.partition(":")
    if colon and form == "cmd":
        words = _command_words(rest)
        # Raw files say nothing of shapes.
        fixed_shapes = "{input_dir}" in rest and "{input}" not in rest
        traits = replace(_COMMAND.traits, fixed_shapes=fixed_shapes, keeps_state="{stay_alive}" in rest)
        return _COMMAND._replace(traits=traits).spec(words)
    if colon and form == "delegate":
        return _DELEGATE.spec(*_library_and_options(rest))
    if colon:
        return RuntimeSpec(name)
    if plugin := _plugins().get(name):
        return plugin
    known = ", ".join(listing.name for listing in available())
    raise InputError(f"unknown runtime {name!r}; the runtimes are {known}")


def available() -> list[Listing]:
    """Every runtime, with its version or the command that installs it."""
    return [
        *(
            Listing(name, each.description, installed_version(each.distributions), each.install)
            for name, each in _BUILTINS.items()
        ),
        *(
            Listing(name, plugin.target, installed_version(plugin.distributions) or "")
            for name, plugin in _plugins().items()
        ),
        Listing("delegate:PATH[,key=value]...", _DELEGATE.description, ""),
        Listing("cmd:COMMAND", _COMMAND.description, ""),
        Listing("package.module:Class", "Your own Python class", ""),
    ]


def installed_version(distributions: tuple[str, ...]) -> str | None:
    from importlib import metadata

    return next(
        (found.version for name in distributions for found in metadata.distributions(name=name)), None
    )


def _plugins() -> dict[str, RuntimeSpec]:
    from importlib.metadata import entry_points

    return {
        point.name: RuntimeSpec(
            f"{point.module}:{point.attr}", distributions=(point.dist.name,) if point.dist else ()
        )
        for point in entry_points(group=ENTRY_POINT_GROUP)
        if point.name not in _BUILTINS
    }


def _command_words(command: str) -> tuple[str, ...]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cmd:{command}: {str(error).lower()}") from None
    if not words:
        raise InputError("cmd: needs a command, as in 'cmd:./run {model} {input} {output}'")
    if shutil.which(program := os.path.expanduser(words[0])) is None:
        raise InputError(f"cmd:{command}: {words[0]} is not an executable file, or is not on the PATH")
    return program, *words[1:]


def _library_and_options(text: str) -> tuple[str, dict[str, str]]:
    library, *settings = text.split(",")
    if not library:
        raise InputError("delegate: needs a library, as in delegate:./libnpu.so,key=value")
    if malformed := [setting for setting in settings if "=" not in setting]:
        raise InputError(f"delegate:{text}: {malformed[0]!r} is not key=value")
    # A bare name that is no file here is left for the dynamic loader to find.
    library = os.path.expanduser(library)
    if os.path.exists(library):
        library = os.path.abspath(library)
    return library, dict(setting.split("=", 1) for setting in settings)
