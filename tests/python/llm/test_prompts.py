"""Datasets of prompts, and their splits."""

import pytest

import optfleet
from optfleet.llm import prompts, split


@pytest.mark.parametrize("chat", [True, False])
def test_ir_is_cut_to_the_budget(fleet, tokenizer, programs, chat):
    options = {"tokenizer": tokenizer, "max_tokens": 700, "chat": chat, "fleet": fleet}
    for row in prompts(programs, show="ir", **options):
        tokens = (
            tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True)
            if chat
            else tokenizer(row["prompt"])
        )
        assert 550 < len(tokens["input_ids"]) <= 700
        assert row["truncated"] and "define " in str(row["prompt"])
        assert "</answer>" in str(row["prompt"])


def test_a_copy_stays_on_the_side_of_its_original(fleet, tokenizer, tmp_path, caplog):
    for size in range(5):
        for name in ("first", "copy"):
            body = "".join(f"%v{n} = add i32 %x, {n}\n" for n in range(size))
            ir = f"define i32 @{name}(i32 %x) {{\n{body}ret i32 %x\n}}"
            (tmp_path / f"{name}{size}.ll").write_text(ir)
    (tmp_path / "broken.ll").write_text("define nonsense")
    rows = prompts(tmp_path, show="ir", tokenizer=tokenizer, max_tokens=900, fleet=fleet)
    assert len(rows) == 10 and not any(rows["truncated"]) and "broken.ll" in caplog.text
    assert rows[0]["reward_model"]["ground_truth"] == rows[0]["benchmark"]
    held_out = set()
    for seed in range(4):
        sides = split(rows, test=0.4, seed=seed)
        train, test = (set(sides[side]["instructions"]) for side in ("train", "test"))
        assert (len(sides["train"]), len(sides["test"]), train & test) == (6, 4, set())
        assert list(split(rows.shuffle(1), 2, seed)["test"]["group"]) == list(
            sides["test"]["group"]
        )
        held_out.add(frozenset(test))
    assert len(held_out) > 1
    with pytest.raises(optfleet.UsageError, match="5 distinct programs"):
        split(rows, test=5)


def test_what_cannot_work_is_refused(fleet, tokenizer, programs):
    for given, options, reason in [
        (programs, {"show": "ir"}, "max_tokens="),
        (programs, {"tokenizer": tokenizer, "max_tokens": 5}, "the template alone takes"),
        (programs, {"template": "Shrink it."}, "needs '{program}'"),
        ("llvm-stress-v0", {}, r"choose\(1000\)"),
        ([optfleet.Program.from_ir("")], {}, "paths or URIs"),
        (["missing.c"], {}, "no program could be loaded"),
    ]:
        with pytest.raises(optfleet.UsageError, match=reason):
            prompts(given, fleet=fleet, **options)
