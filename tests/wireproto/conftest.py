from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def onnx_models():
    """Every model in the onnx package."""
    import onnx

    assert onnx.__version__ == "1.18.0"
    models = sorted(Path(onnx.__file__).parent.rglob("*.onnx"))
    assert len(models) > 1500
    return models


@pytest.fixture(scope="session")
def convolution_model(onnx_models):
    """A small model with weights."""
    (model,) = (path for path in onnx_models if path.parent.name == "test_Conv2d")
    return model
