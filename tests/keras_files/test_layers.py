import pytest

from tests.keras_files import layer_rows, op_rows
from tests.keras_files.tables import check_table

LAYERS = [
    "CORE",
    "CONVOLUTION",
    "MERGING",
    "MASKS",
    "RECURRENT",
    "PREPROCESSING",
    pytest.param("RECURRENT_VARIANTS", marks=pytest.mark.slow),
]


@pytest.mark.parametrize("suffix", ["h5", "keras"])
@pytest.mark.parametrize("generation", [2, 3])
@pytest.mark.parametrize("family", LAYERS)
def test_layers_match_keras(family, generation, suffix, tmp_path):
    if (family, generation, suffix) == ("PREPROCESSING", 3, "h5"):
        pytest.skip("Keras 3 cannot write all of these to an .h5 file")
    check_table(getattr(layer_rows, family), generation, suffix, tmp_path)


@pytest.mark.parametrize("family", LAYERS)
def test_layers_match_keras_in_litert(family, tmp_path):
    check_table(getattr(layer_rows, family), 3, "keras", tmp_path, tolerance=1e-3, engine="litert")


@pytest.mark.parametrize("generation", [2, 3])
def test_vocabularies(generation, tmp_path):
    check_table(layer_rows.VOCABULARIES, generation, "keras", tmp_path)


@pytest.mark.parametrize("generation, suffix", [(2, "h5"), (3, "keras")])
def test_mixed_precision(generation, suffix, tmp_path):
    check_table(layer_rows.MIXED_PRECISION, generation, suffix, tmp_path, tolerance=2e-2)


@pytest.mark.parametrize(
    "table, suffix",
    [("ELEMENTWISE", "h5"), ("ARRAYS", "keras"), pytest.param("NUMERICS", "keras", marks=pytest.mark.slow)],
)
def test_keras_ops(table, suffix, tmp_path):
    check_table(getattr(op_rows, f"KERAS_{table}"), 3, suffix, tmp_path)


@pytest.mark.parametrize("suffix", ["h5", "keras"])
def test_tensorflow_functions(suffix, tmp_path):
    check_table(op_rows.TENSORFLOW, 2, suffix, tmp_path)
