"""The parent's record of the models that a worker holds, so that a graph is sent and loaded only once."""

import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from comparator.runtimes.failure import no_scratch_space
from comparator.runtimes.hosting import Call, Task
from generators.graph.cutting import entered_at
from generators.graph.elements import byte_size
from generators.graph.model import Graph
from generators.graph.sharing import SharedModel, shared_form
from generators.graph.writer import Writer, model_chunks
from generators.operators import Arithmetic, describe

_LARGEST_SENT_AS_BYTES = 2**18
_LARGEST_HELD_TOGETHER = 2**26


class _Held(NamedTuple):
    graph: "weakref.ref[Graph]"
    subgraph: int
    size: int
    """Of its file and its activations."""


class LoadedModels:
    def __init__(self, folder: Path, shares_weights: bool) -> None:
        self.count = 0
        """How many models the worker has been given. Each one's token is its number."""
        self._folder = folder
        self._shares_weights = shares_weights
        self._held: dict[int, _Held] = {}
        """By token, with the one last used at the end."""
        self._files: dict[int, Path] = {}
        self._writer = Writer()

    def task(self, graph: Graph, subgraph: int, calls: Sequence[Call], room: int) -> Task:
        """The task that runs one subgraph as a model, in a worker that has `room` for so many."""
        held = _Held(weakref.ref(graph), subgraph, 0)
        token = next((token for token, each in self._held.items() if each[:2] == held[:2]), 0)
        earlier = self._held.pop(token, None)
        if earlier and _keeps_no_state(graph):
            return Task(token, calls, self._hold(token, earlier, room))
        token = self.count = self.count + 1
        model = entered_at(graph, subgraph) if subgraph else graph
        source, size = self._source(model, token)
        return Task(
            token,
            calls,
            self._hold(token, held._replace(size=size + _activation_bytes(model)), room),
            source,
            [tensor.type for tensor in model.main.input_tensors],
            [tensor.type for tensor in model.main.output_tensors],
        )

    def package_task(self, folder: Path, calls: Sequence[Call]) -> Task:
        self._held.clear()
        self.count += 1
        return Task(self.count, calls, (), folder, is_package=True)

    def forget(self, token: int) -> None:
        """Have a model loaded anew when it is next needed."""
        self._held.pop(token, None)

    def forget_graph(self, graph: Graph | None) -> list[int]:
        """Gives the tokens that it had. None stands for all."""
        if graph is None:
            self._writer = Writer()
        tokens = [token for token, each in self._held.items() if graph is None or each.graph() is graph]
        for token in tokens:
            self.forget(token)
        return tokens

    def size(self, token: int) -> int:
        return self._held[token].size if token in self._held else 0

    def remove_unused_files(self) -> None:
        for token in self._files.keys() - self._held.keys():
            self._files.pop(token).unlink(missing_ok=True)

    def _hold(self, token: int, held: _Held, room: int) -> list[int]:
        """Make room for a model, and give the others that stay."""
        staying = [*((other, each) for other, each in self._held.items() if each.graph()), (token, held)][
            -room:
        ]
        while len(staying) > 1 and sum(each.size for _, each in staying) > _LARGEST_HELD_TOGETHER:
            del staying[0]
        self._held = dict(staying)
        return list(self._held)[:-1]

    def _source(self, graph: Graph, token: int) -> tuple[bytes | Path | SharedModel, int]:
        if graph.path is not None and graph.path.is_file():
            return graph.path, graph.path.stat().st_size
        if self._shares_weights and (shared := shared_form(graph, self._writer)):
            return shared, len(shared.head) + shared.size
        chunks = model_chunks(graph, self._writer)
        size = sum(map(len, chunks))
        if size <= _LARGEST_SENT_AS_BYTES:
            return b"".join(chunks), size
        path = self._files[token] = self._folder / f"{token}.tflite"
        try:
            with path.open("wb") as file:
                file.writelines(chunks)
        except OSError as error:
            raise no_scratch_space(error) from None
        return path, size


def _activation_bytes(graph: Graph) -> int:
    tensors = (tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors if tensor.data is None)
    return sum(byte_size(tensor.type, tensor.shape) for tensor in tensors)


def _keeps_no_state(graph: Graph) -> bool:
    """A random generator's state is in no tensor."""
    kinds = (describe(op).arithmetic for op in graph.all_operators())
    return not graph.is_stateful and Arithmetic.RANDOM not in kinds
