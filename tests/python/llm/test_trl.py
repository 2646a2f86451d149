"""Real steps of TRL's trainers, with a tiny random model."""

import json
import pathlib
import runpy

import pytest

import optfleet
from optfleet.llm import Reward, Tools, prompts

SORT = "builtin-v0/sort"
EXAMPLE = pathlib.Path(__file__).parents[3] / "examples" / "grpo_trl.py"


@pytest.fixture
def model(tokenizer):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.set_num_threads(1)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    return LlamaForCausalLM(
        LlamaConfig(
            vocab_size=len(tokenizer),
            num_hidden_layers=1,
            max_position_embeddings=8192,
            **sizes,
            **ids,
        )
    )


@pytest.fixture
def train(fleet, model, tokenizer, tmp_path):
    """Takes one GRPO step on a group of four, and returns its metrics."""

    def step(config, **arguments):
        from trl import GRPOConfig, GRPOTrainer

        config = GRPOConfig(
            tmp_path,
            max_steps=1,
            per_device_train_batch_size=4,
            num_generations=4,
            logging_steps=1,
            use_cpu=True,
            bf16=False,
            save_strategy="no",
            report_to="none",
            **config,
        )
        rows = prompts([SORT], template="{program}", fleet=fleet)
        trainer = GRPOTrainer(
            model, args=config, train_dataset=rows, processing_class=tokenizer, **arguments
        )
        before = model.lm_head.weight.clone()
        trainer.train()
        assert not before.equal(model.lm_head.weight)
        return trainer.state.log_history[0]

    return step


def test_grpo_learns_from_the_reward(fleet, tokenizer, train):
    # Left to itself the model would name no pass, so it may choose only between two tokens.
    (useful,), (nonsense,) = tokenizer([" sroa", "?"])["input_ids"]
    others = [token for token in range(len(tokenizer)) if token not in (useful, nonsense)]
    config = {"max_completion_length": 1, "generation_kwargs": {"suppress_tokens": others}}
    metrics = train(config, reward_funcs=Reward(fleet))
    share, (paid,) = metrics["optfleet/valid"], Reward(fleet)(["sroa"], SORT)
    assert 0 < share < 1
    assert metrics["rewards/optfleet/mean"] == pytest.approx(share * paid - (1 - share), abs=1e-4)


@pytest.mark.filterwarnings("ignore:You are using 'environment_factory'")
def test_grpo_calls_the_tools(fleet, model, tokenizer, train, monkeypatch):
    """Only the sampling is scripted, since a random model would never call a tool."""
    import torch

    def call(name, **arguments):
        return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"

    turns = [
        [call("apply_passes", passes=passes) for passes in ("-Oz", "-Oz", "-Oz", "nonsense")],
        [call("read_counts"), call("read_diff"), call("undo"), call("read_ir", function="main")],
        [call("submit")] * 4,
        ["Done."] * 4,
    ]
    seen = []

    def generate(input_ids, **ignored):
        seen.append(tokenizer.batch_decode(input_ids))
        texts = [text + tokenizer.eos_token for text in turns.pop(0)]
        reply = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")
        return torch.cat([input_ids, reply["input_ids"]], dim=1)

    monkeypatch.setattr(model, "generate", generate)
    metrics = train(
        {"max_completion_length": 2000},
        environment_factory=lambda: Tools(Reward(fleet), max_characters=400),
    )
    assert metrics["rewards/Tools/mean"] == 0.5 and metrics["tools/failure_frequency"] == 0
    assert "Takes back the latest" in seen[0][0] and "Tool calls allowed: 32" in seen[0][0]
    assert "score: 1.000" in seen[1][0] and "not an allowed pass" in seen[1][3]
    assert not turns


def test_the_example_runs(fleet, model, tokenizer, programs, tmp_path, monkeypatch, capsys):
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    flags = ["--model", str(tmp_path), "--warmup-steps", "1", "--steps", "1", "--samples", "2"]
    monkeypatch.setattr("sys.argv", [EXAMPLE.name, *flags])
    monkeypatch.setattr(optfleet.datasets, "load", lambda name: programs)
    monkeypatch.setattr(optfleet.fleet._process, "default", fleet)
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith('{"stage')]
    stages = [json.loads(line) for line in lines]
    assert [stage["stage"] for stage in stages] == ["pretrained", "warmed up", "after GRPO"]
    assert stages[0]["reward"] == -0.5
