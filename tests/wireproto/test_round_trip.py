"""The onnx package and onnxruntime as the oracles for wireproto."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from support import ladder

from fixtures.wireproto.ladder.building import BuildError
from fixtures.wireproto.ladder.measuring import generate_models

pytestmark = pytest.mark.slow

LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]
# Each level has something to do here: fold the normalization, fuse the Relus, change the layout.
CLASSIFIER = """
<ir_version: 10, opset_import: ["" : 21]>
classifier (float[1, 16, 8, 8] image) => (float[1, 10] scores) {
    convolved = Conv <pads = [1, 1, 1, 1]> (image, kernel)
    normalized = BatchNormalization (convolved, scale, shift, mean, variance)
    features = Relu (normalized)
    pooled = GlobalAveragePool (features)
    flat = Flatten (pooled)
    product = MatMul (flat, weight)
    biased = Add (product, bias)
    scores = Relu (biased)
}
"""
WEIGHT_SHAPES = {"kernel": (16, 16, 3, 3), "weight": (16, 10), "bias": (10,)} | dict.fromkeys(
    ["scale", "shift", "mean", "variance"], (16,)
)


def bytes_from_onnx(path):
    return onnx.load(path, load_external_data=False).SerializeToString()


@pytest.mark.parametrize("stage", [*ladder.STAGES, "sanitize"])
def test_every_onnx_model_serializes_as_the_onnx_package_does(stage, onnx_models, tmp_path):
    copies = {model: tmp_path / f"{index}.onnx" for index, model in enumerate(onnx_models)}
    ladder.round_trip(stage, copies)
    assert [m for m, copy in copies.items() if copy.read_bytes() != bytes_from_onnx(m)] == []


def test_a_round_trip_parses_and_does_not_merely_copy(convolution_model, tmp_path):
    model, copy = tmp_path / "model.onnx", tmp_path / "copy.onnx"
    later_name = onnx.ModelProto(producer_name="later").SerializeToString()
    model.write_bytes(convolution_model.read_bytes() + later_name)
    ladder.round_trip("split", {model: copy})
    assert copy.read_bytes() == bytes_from_onnx(model) != model.read_bytes()

    model.write_bytes(convolution_model.read_bytes()[:100])
    with pytest.raises(BuildError, match=r"error: .*model\.onnx"):
        ladder.round_trip("split", {model: copy})


def test_the_benchmark_models_are_valid_onnx():
    graph, weights = (onnx.load(path) for path in generate_models())
    for model in (graph, weights):
        onnx.checker.check_model(model, full_check=True)
    assert len(graph.graph.node) > len(weights.graph.node)
    assert weights.ByteSize() > graph.ByteSize()


@pytest.fixture
def classifier(tmp_path):
    model = onnx.parser.parse_model(CLASSIFIER)
    random = np.random.default_rng(0)
    for name, shape in WEIGHT_SHAPES.items():
        values = random.uniform(0.1, 0.5, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, tmp_path / "original.onnx")
    return tmp_path / "original.onnx"


def scores(model, level, save_optimized=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(save_optimized)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    image = np.random.default_rng(1).random((1, 16, 8, 8), np.float32) / 8
    return session.run(None, {"image": image})[0]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("stage", ["baseline", "split"])
def test_onnxruntime_runs_the_model_and_its_optimized_form(stage, level, classifier, tmp_path):
    copy, optimized, again = (tmp_path / f"{name}.onnx" for name in ("copy", "optimized", "again"))
    expected = scores(classifier, "ORT_DISABLE_ALL")
    assert expected.all()

    ladder.round_trip(stage, {classifier: copy})
    np.testing.assert_allclose(scores(copy, level, optimized), expected, rtol=0, atol=1e-4)

    operators = {node.op_type for node in onnx.load(optimized).graph.node}
    assert ("BatchNormalization" in operators) == (level == "ORT_DISABLE_ALL")
    ladder.round_trip(stage, {optimized: again})
    assert again.read_bytes() == bytes_from_onnx(optimized)
    np.testing.assert_allclose(scores(again, "ORT_DISABLE_ALL"), expected, rtol=0, atol=1e-4)
