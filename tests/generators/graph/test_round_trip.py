"""A model that is read and written again keeps all that it held."""

import io
import pickle
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

from generators.builder import GraphBuilder
from generators.errors import InputError
from generators.graph import sharing
from generators.graph.cutting import cut
from generators.graph.exposing import expose
from generators.graph.metadata import dropped, with_valid_metadata
from generators.graph.reader import parse_model, read_model
from generators.graph.writer import Writer, model_chunks, serialize, write_model
from generators.operators import uncomputable

NOT_KEPT = {
    # They say where bytes lie, which the writer decides anew.
    "BufferT.offset", "BufferT.size", "OperatorT.largeCustomOptionsOffset", "OperatorT.largeCustomOptionsSize",
    # The schema gives it one value.
    "OperatorT.customOptionsFormat",
    # A model with weights in other files is refused.
    "TensorT.externalBuffer", "ModelT.externalBuffers", "ModelT.externalBufferGroups",
}  # fmt: skip


def full_model(**custom):
    """Sets every field of the schema's tables, options aside."""
    kinds, details = schema.TensorType, schema.QuantizationDetails
    blocks = schema.BlockwiseQuantizationT(scales=3, zeroPoints=4, blockSize=2, blockShape=[1, 2])
    csr = schema.DimensionMetadataT(1, 0, 1, schema.Int32VectorT([0, 1]), 3, schema.Uint8VectorT([0]))
    tensors = [
        schema.TensorT(
            [1, 2],
            quantization=schema.QuantizationParametersT([-1], [1], [0.5], [3]),
            shapeSignature=[-1, 2],
            hasRank=True,
        ),
        schema.TensorT(
            [2],
            kinds.INT8,
            isVariable=True,
            quantization=schema.QuantizationParametersT([0], [2], [1, 2], [3, 4]),
        ),
        schema.TensorT(
            [1, 2],
            kinds.INT8,
            1,
            quantization=schema.QuantizationParametersT(
                detailsType=details.BlockwiseQuantization, details=blocks, quantizedDimension=1
            ),
        ),
        schema.TensorT([1, 1], kinds.FLOAT16, 2),
        schema.TensorT([1, 1], kinds.INT8, 3),
        schema.TensorT(
            [2],
            kinds.INT8,
            4,
            sparsity=schema.SparsityParametersT([0, 1], [0], [csr, schema.DimensionMetadataT(0, 2)]),
        ),
        schema.TensorT([], kinds.VARIANT, variantTensors=[schema.VariantSubTypeT([3], kinds.INT32, True)]),
        schema.TensorT([1, 2]),
        schema.TensorT([1, 2]),
    ]
    for index, tensor in enumerate(tensors):
        tensor.name = f"t{index}"
    operators = [
        schema.OperatorT(
            0,
            [0, 1],
            [7],
            schema.BuiltinOptions.MulOptions,
            schema.MulOptionsT(1),
            mutatingVariableInputs=[False, True],
            intermediates=[6],
            debugMetadataIndex=4,
        ),
        schema.OperatorT(
            1,
            [7, 2, 5],
            [8],
            customOptions=list(flexbuffers.Dumps(custom)),
            builtinOptions2Type=schema.BuiltinOptions2.StablehloIotaOptions,
            builtinOptions2=schema.StablehloIotaOptionsT(1),
        ),
    ]
    return schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(18, None, 2, 18), schema.OperatorCodeT(32, "DISPATCH_OP", 1, 32)],
        subgraphs=[
            schema.SubGraphT([], [], [], [], "empty"),
            schema.SubGraphT(tensors, [0], [8], operators, "run", 7),
        ],
        description="full",
        buffers=[schema.BufferT(), *(schema.BufferT([value, 60]) for value in range(7))],
        metadataBuffer=[5],
        metadata=[schema.MetadataT("OfflineMemoryAllocation", 6), schema.MetadataT("min_runtime_version", 7)],
        signatureDefs=[
            schema.SignatureDefT([schema.TensorMapT("x", 0)], [schema.TensorMapT("y", 8)], "run", 1)
        ],
    )


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def fields(value, path=""):
    """Each field's table and name, its place in the model, and its value."""
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from fields(each, f"{path}[{index}]")
    elif hasattr(value, "Pack"):
        for name, each in vars(value).items():
            is_nested = hasattr(each, "Pack") or isinstance(each, list)
            plain = bool(each) or None if is_nested else np.asarray(each).tolist()
            yield f"{type(value).__name__}.{name}", f"{path}.{name}", plain
            yield from fields(each, f"{path}.{name}")


def test_every_field_of_the_schema_survives():
    original = packed(full_model())
    before, after = (
        list(fields(schema.ModelT.InitFromPackedBuf(each)))
        for each in (original, serialize(parse_model(original)))
    )
    assert after == before
    unset = {
        name: value
        for table in {n.split(".")[0] for n, *_ in before}
        for name, _, value in fields(getattr(schema, table)())
    }
    assert unset.keys() - {name for name, _, value in before if value != unset[name]} == NOT_KEPT


def test_an_npus_code_and_attached_files_are_found_again():
    start = len(packed(full_model(bytecode_offset=9999, bytecode_size=4, name="graph_0")))
    file = io.BytesIO(packed(full_model(bytecode_offset=start, bytecode_size=4, name="graph_0")) + b"code")
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\n")
    graph = parse_model(file.getvalue())
    for written in serialize(graph), serialize(cut(graph, [1], 1)):
        options = [*parse_model(written).all_operators()][-1].attributes
        assert written[options["bytecode_offset"] :][:4] == b"code" and options["name"] == "graph_0"
    archive = zipfile.ZipFile(io.BytesIO(written := serialize(graph)))
    assert archive.read("labels.txt") == b"cat\n"
    assert written[int.from_bytes(written[-6:-2], "little") :].startswith(b"PK\1\2")


def test_a_writer_that_is_used_again_writes_what_a_new_one_does():
    graph, writer = parse_model(packed(full_model())), Writer()
    exposed, copied = expose(graph, {0: [1]}), expose(graph, {0: [0]}, {(0, 0): (1, 2)})
    for each in (graph, exposed, graph, copied, exposed, exposed):
        assert b"".join(model_chunks(each, writer)) == serialize(each)


def test_a_cut_keeps_what_is_still_true_and_says_what_it_drops():
    model = full_model()
    graph = parse_model(packed(model))
    part = with_valid_metadata(graph, cut(graph, [0, 1], 1))
    assert dropped(graph, part) == ["the metadata 'OfflineMemoryAllocation'", "unnamed metadata"]
    assert part.signatures[0].outputs == {"y": part.main.outputs[0]} and part.description == "full"
    assert "the signature 'run'" in dropped(graph, with_valid_metadata(graph, cut(graph, [0], 1)))
    del model.subgraphs[0]
    model.signatureDefs[0].subgraphIndex = 0
    graph = parse_model(packed(model))
    assert dropped(graph, with_valid_metadata(graph, cut(graph, [0, 1]))) == []


def test_an_option_from_a_newer_schema_leaves_no_answer():
    model = full_model()
    model.subgraphs[1].operators[0].builtinOptions = schema.AddOptionsT(1, potScaleInt16=False)
    graph = parse_model(packed(model))
    assert "(MUL) of subgraph 1: it has options that are newer" in uncomputable(graph)
    assert dropped(graph, graph) == ["the options of MUL that are newer than the installed LiteRT"]


@pytest.fixture
def heavy(tmp_path):
    builder = GraphBuilder()
    weights = builder.constant(np.arange(2**19, dtype=np.float32).reshape(-1, 4))
    y = builder.apply("FULLY_CONNECTED", [builder.input("x", "float32", (1, 4)), weights, -1], (1, 2**17))
    write_model(builder.build([builder.apply("NEG", [y])]), tmp_path / "heavy.tflite")
    return read_model(tmp_path / "heavy.tflite")


def test_a_derived_model_runs_on_the_weights_of_the_users_file(heavy):
    derived = expose(heavy, {0: [2]}, {0: [2]})
    sent = pickle.dumps(sharing.shared_form(derived))
    assert len(sent) < 4096
    interpreter = Interpreter(model_content=pickle.loads(sent).content())
    for _ in range(3):
        assert serialize(parse_model(pickle.loads(sent).content())) == serialize(derived)
    assert len(sharing._mapped) == 2
    interpreter.allocate_tensors()
    interpreter.set_tensor(1, np.float32([[0, 1, 0, 0]]))
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(derived.main.outputs[1])[0], np.arange(1, 2**19, 4))


def test_weights_are_not_taken_from_a_file_that_was_replaced(heavy):
    shared = sharing.shared_form(heavy)
    heavy.path.unlink()
    heavy.path.write_bytes(serialize(heavy))
    assert sharing.shared_form(heavy) is None
    with pytest.raises(InputError, match="has changed"):
        shared.content()
