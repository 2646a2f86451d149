"""Trains a small language model with TRL's GRPO to shrink programs, on a CPU.

A model this small cannot name a pass, so all its rewards would be equal and GRPO would learn
nothing. It first learns the form of an answer from random lists, which say nothing of which passes
are good. The reward on held-out programs is printed before that, after it, and after GRPO.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or TRL reports each trainer that it makes

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import optfleet
import optfleet.llm

# Some shrink a program, some do nothing, and some make it grow. -Oz is left out.
PASSES = (  # noqa: SIM905
    "adce dse gvn indvars inline instcombine lcssa licm loop-rotate mem2reg reassociate sccp "
    "simplifycfg sroa strip tailcallelim"
).split()
TEMPLATE = "{program}\nLLVM passes that shrink it:"
PROMPT_TOKENS = 44
ANSWER_TOKENS = 20
TRAINED_LAYERS = 6


def load_model(name: str, bf16: bool) -> Any:
    """Only the top layers learn, which spares most of the backward pass."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype="bfloat16" if bf16 else "float32")
    model.requires_grad_(False)
    model.model.layers[-TRAINED_LAYERS:].float().requires_grad_(True)
    return model


def held_out_score(
    model: Any, tokenizer: Any, reward: optfleet.llm.Reward, rows: Dataset, samples: int, bf16: bool
) -> dict[str, Any]:
    """Samples answers as training does, and summarises their rewards."""
    answers, programs = [], []
    for row in rows:
        prompt = tokenizer([row["prompt"]] * samples, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            tokens = model.eval().generate(
                **prompt, max_new_tokens=ANSWER_TOKENS, do_sample=True, top_k=0, use_cache=True
            )
        answers += tokenizer.batch_decode(
            tokens[:, prompt["input_ids"].shape[1] :], skip_special_tokens=True
        )
        programs += [row["benchmark"]] * samples
    scores = reward.score(answers, programs)
    rewards = [score.reward for score in scores]
    valid = [score.reward for score in scores if score.valid]
    return {
        "reward": round(statistics.mean(rewards), 3),
        "standard_error": round(statistics.stdev(rewards) / len(rewards) ** 0.5, 3),
        "valid": round(len(valid) / len(scores), 3),
        "reward_if_valid": round(statistics.mean(valid), 3) if valid else None,
        "example": answers[0],
    }


def random_answers(rows: Dataset, count: int) -> Dataset:
    """Prompts with four random passes each."""
    prompts = random.choices(list(rows["prompt"]), k=count)
    answers = [" " + " ".join(random.sample(PASSES, 4)) for _ in prompts]
    return Dataset.from_dict({"prompt": prompts, "completion": answers})


def main() -> None:
    """Prints TRL's progress, and a line of JSON for each of the three stages."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dataset", default="builtin-v0", help="a name or a folder")
    parser.add_argument("--warmup-steps", type=int, default=50, help="on random lists")
    parser.add_argument("--steps", type=int, default=50, help="of GRPO")
    parser.add_argument("--samples", type=int, default=16, help="for each held-out program")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    set_seed(flags.seed)
    start = time.monotonic()
    bf16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # elsewhere it is emulated
    tokenizer = AutoTokenizer.from_pretrained(flags.model)
    model = load_model(flags.model, bf16)

    reward = optfleet.llm.Reward(actions=[f"-{name}" for name in PASSES], failure_reward=-0.5)
    rows = optfleet.llm.prompts(
        flags.dataset, tokenizer=tokenizer, max_tokens=PROMPT_TOKENS, template=TEMPLATE, chat=False
    )
    data = optfleet.llm.split(rows, test=0.3, seed=flags.seed)

    def report(stage: str) -> None:
        score = held_out_score(model, tokenizer, reward, data["test"], flags.samples, bf16)
        print(json.dumps({"stage": stage, **score, "seconds": round(time.monotonic() - start)}))

    with tempfile.TemporaryDirectory() as scratch:
        common = {
            "output_dir": scratch,
            "use_cpu": True,
            "bf16": bf16,
            "activation_checkpointing": False,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
            "logging_steps": 10,
            "seed": flags.seed,
        }
        report("pretrained")
        SFTTrainer(
            model,
            SFTConfig(
                max_steps=flags.warmup_steps,
                per_device_train_batch_size=8,
                learning_rate=2e-3,
                **common,
            ),
            train_dataset=random_answers(data["train"], 8 * flags.warmup_steps),
            processing_class=tokenizer,
        ).train()
        report("warmed up")
        GRPOTrainer(
            model,
            reward_funcs=reward,
            args=GRPOConfig(
                max_steps=flags.steps,
                per_device_train_batch_size=16,
                num_generations=8,
                max_completion_length=ANSWER_TOKENS,
                learning_rate=2e-4,
                **common,
            ),
            train_dataset=data["train"],
            processing_class=tokenizer,
        ).train()
        report("after GRPO")


if __name__ == "__main__":
    main()
