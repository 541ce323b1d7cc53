"""Hugging Face's architectures, built small and with random weights."""

import pytest
import tensorflow as tf

from tests.models.converting import assert_converts
from tests.ops.table import noise

pytestmark = pytest.mark.slow


@pytest.fixture
def transformers():
    tf.keras.utils.set_random_seed(0)
    return pytest.importorskip("transformers")


def ids(*shape):
    return noise(*shape, low=3, high=99, dtype="int32")


def built(model):
    model.build_in_name_scope()
    return model


def test_gpt2_with_past_keys(transformers, tmp_path):
    config = transformers.GPT2Config(vocab_size=99, n_embd=32, n_layer=2, n_head=4, n_positions=64)
    model = built(transformers.TFGPT2LMHeadModel(config))

    def step(tokens, past):
        result = model(input_ids=tokens, past_key_values=tf.unstack(past), use_cache=True)
        return {"logits": result.logits, "present": tf.stack(result.past_key_values)}

    feeds = [{"tokens": ids(b, new), "past": noise(2, 2, b, 4, old, 8)} for b, new, old in ((1, 4, 0), (3, 1, 9))]
    assert_converts(step, feeds, model.variables, tmp_path)


def test_t5_beam_search(transformers, tmp_path):
    config = transformers.T5Config(
        vocab_size=99, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4, decoder_start_token_id=0
    )
    model = built(transformers.TFT5ForConditionalGeneration(config))

    def generate(tokens):
        return {"y": model.generate(tokens, max_new_tokens=6, num_beams=2)}

    assert_converts(generate, [{"tokens": ids(2, 7)}], model.variables, tmp_path)
