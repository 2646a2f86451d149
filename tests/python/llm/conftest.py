"""What the tests of language models and of Arrow share. Nothing here is downloaded."""

import os

import pytest

# Read when the libraries are imported. Without them, TRL and `datasets` report their use.
os.environ["HF_HUB_OFFLINE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"


@pytest.fixture(scope="session")
def tokenizer():
    """A real byte-level tokenizer with Qwen's chat template, which can call tools."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast
    from trl.chat_template_utils import qwen2_5_chat_template

    encoder = ByteLevelBPETokenizer()
    text = [qwen2_5_chat_template, "sroa gvn " * 50]
    encoder.train_from_iterator(text, vocab_size=600, show_progress=False)
    return PreTrainedTokenizerFast(
        tokenizer_object=encoder._tokenizer,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=qwen2_5_chat_template,
    )
