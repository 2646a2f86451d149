"""optfleet.llm.Reward, on what models write."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import optfleet
from optfleet.llm import DEFAULT_ACTIONS, Reward, verl

SORT = "builtin-v0/sort"


@pytest.fixture(scope="module")
def reward(fleet):
    return Reward(fleet)


def test_rewards_are_those_of_an_environment(fleet, reward, programs):
    expected = []
    for program in programs:
        env = fleet.make("llvm-ic-v0", benchmark=program)
        env.reset()
        expected.append(env.multistep("-sroa -licm -globalopt -simplifycfg")[1])
    texts = ["sroa,licm,globalopt,simplifycfg"] * 3
    assert reward(completions=texts, benchmark=programs, prompts=None) == pytest.approx(expected)
    assert len(set(expected)) == 3
    assert reward(["-Oz", "default<Oz>"], SORT) == [1, 1]
    assert reward([], []) == []


def test_every_spelling_of_an_answer_scores_the_same(reward):
    spellings = [
        "sroa gvn",
        "-sroa, --gvn.",
        "['--sroa', \"--gvn\"]",
        "1. sroa\r\n2. gvn\r\n",
        "- `sroa`\n- `gvn`",
        "function(sroa, gvn)",
        "module(function(sroa)),gvn",
        "opt -S -passes='function(sroa,gvn)' in.ll -o out.ll",
        "opt-22 -passes=sroa,gvn in.bc",
        "opt -sroa -gvn input.bc -o output.bc",
        "Try this:\n```bash\nopt -p 'sroa,gvn'\n```\nIt helps.",
        "```sroa gvn```",
        "<think>maybe <answer>dce</answer></think>\nsroa gvn",
        "<answer>dce</answer> no: <answer>\n```\nsroa\ngvn\n```\n</answer> bye",
        [{"role": "assistant", "content": "sroa gvn"}, {"role": "tool", "content": "-Oz"}],
        [{"role": "assistant", "content": [{"type": "text", "text": "sroa gvn"}]}],
    ]
    scores = reward.score(spellings, SORT)
    assert [score.message for score in scores] == [scores[0].message] * len(scores)
    assert scores[0].valid and 0.5 < scores[0].reward < 1.5


def test_every_default_action_runs_beside_any_other(reward):
    tiny = optfleet.Program.from_ir("define void @f() {\n ret void\n}")
    texts = [f"{flag} globaldce sroa {flag}" for flag in DEFAULT_ACTIONS]
    texts += ["licm<no-allowspeculation> loop(loop-rotate) simplifycfg<sink-common-insts> gvn<pre>"]
    assert [score.message for score in reward.score(texts, tiny) if not score.valid] == []


def test_nonsense_gets_the_failure_reward_and_a_reason(reward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = [
        ("instcombin", "did you mean instcombine?"),
        ("I would use sroa", "'I' is not an allowed pass"),
        ("", "has 0 passes"),
        (None, "has 0 passes"),
        ([{"role": "assistant", "tool_calls": []}, 7], "has 0 passes"),
        ("sroa " * 101, "has 101 passes; write 1 to 100"),
        ("sroa " * 2_000_000, "too long"),
        ("<think>" * 500_000, "<think> is never closed"),
        ("<answer>sroa", "<answer> is never closed"),
        ("<" * 16000, "not an allowed pass"),
        ("module(" * 1000 + "sroa" + ")" * 1000, "nest more than 32"),
        ("function(sroa", "never closed"),
        ("sroa)", "closes nothing"),
        ("sroa(gvn)", "'(' may follow only"),
        ("sroa\0 \ud800", "not an allowed pass"),
        ("sroa<sideways>", "invalid SROA pass parameter"),
        ("function(globalopt)", "unknown function pass 'globalopt'"),
        ("function(licm)", "LICM requires MemorySSA"),  # which ends the job process
        ("dot-cfg", "not an allowed pass"),
        ("function(print<domtree>)", "not an allowed pass"),
        ("trigger-crash-module", "not an allowed pass"),
    ]
    *scores, last = reward.score([text for text, _ in cases] + ["sroa"], SORT)
    for score, (_, reason) in zip(scores, cases, strict=True):
        assert reason in score.message and len(score.message) <= 300 and score.message.isascii()
        assert (score.reward, score.valid) == (-1, False)
    assert last.valid and not any(tmp_path.iterdir())


def test_random_text_never_raises(reward):
    pieces = [*"(),<>;`'\"[]\n -", "```", "function(", "loop(", "sroa", "licm", "opt ", "<answer>"]
    rng = random.Random(0)
    texts = ["".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(5000)]
    scores = reward.score(texts, SORT)
    assert len(scores) == 5000 and {score.valid for score in scores} == {True, False}


def test_deleting_live_code_is_not_paid(fleet, reward):
    cheat = "internalize globaldce"
    (allowed,) = Reward(fleet, actions=cheat.split()).score([cheat], SORT)
    assert allowed.instructions == 0 and allowed.reward > 1.5
    cheats = [cheat, "module(internalize,globaldce)", "globaldce<vfe-linkage-unit-visibility>"]
    cheats += ["lto<O3>", "module(attributor)", "repeat<9>(sroa)"]
    for action in optfleet.ACTIONS:
        if not action.sound:
            cheats += [action.flag, action.pipeline, f"module({action.pipeline})"]
    assert set(reward(cheats, SORT)) == {-1}
    assert Reward(fleet, actions="sound")(["-Oz", "module(default<Oz>)"], SORT) == [-1, -1]


def test_a_valid_answer_never_scores_below_nonsense(fleet):
    grows = Reward(fleet, reward_space="IrInstructionCount", failure_reward=-2)
    (score,) = grows.score(["loop-rotate"], SORT)
    assert score.valid and score.reward == -2


def test_a_pass_that_runs_away_fails_alone(fleet):
    calls = (
        "define void @f{1}() alwaysinline {{\n call void @f{0}()\n call void @f{0}()\n ret void}}"
    )
    lines = ["declare void @f0()", *(calls.format(n, n + 1) for n in range(40))]
    runaway = optfleet.Program.from_ir("\n".join(lines))
    reward = Reward(fleet, reward_space="IrInstructionCountNorm", timeout=0.3)
    (slow,) = reward.score(["always-inline"], runaway)
    assert not slow.valid and "time limit" in slow.message
    assert reward.score(["dce"], runaway)[0].valid


def test_the_users_mistakes_raise(fleet, reward):
    with pytest.raises(optfleet.NotFoundError, match="missing"):
        reward(["sroa"], ["missing.c"])
    with pytest.raises(optfleet.UsageError, match="column 'benchmark'"):
        reward(completions=["sroa"])
    with pytest.raises(optfleet.UsageError, match="2 completions and 1 benchmarks"):
        reward(["sroa", "gvn"], [SORT])
    for option in ({"reward_space": "Size"}, {"actions": ["-fast"]}, {"failure_reward": np.nan}):
        with pytest.raises(optfleet.UsageError):
            Reward(fleet, **option)


def test_it_pickles_and_each_completion_is_logged(logged):
    own, rows = logged
    reward = pickle.loads(pickle.dumps(Reward(own)))
    scores = reward.score(["sroa", "nonsense", "gvn"], SORT)
    assert rows("pipeline, reward") == [(one.pipeline, one.reward) for one in scores if one.valid]


def test_verls_two_ways_of_calling(fleet, reward, programs):
    texts = ["sroa", "what?", "gvn"]
    batch = verl.compute_scores(
        data_sources=np.array(["optfleet"] * 3),
        solution_strs=texts,
        ground_truths=programs,
        extra_infos=[{}] * 3,
        fleet=fleet,
    )
    assert [one["score"] for one in batch] == reward(texts, programs)

    def single(text, program):
        row = {"data_source": "optfleet", "solution_str": text, "ground_truth": program}
        return verl.compute_score(**row, extra_info={}, fleet=fleet)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(single, texts, programs)) == batch


def test_optional_libraries_are_not_imported_and_a_missing_one_is_named():
    script = """if True:
        import sys, optfleet, optfleet.llm.verl
        assert not {"datasets", "openenv", "pyarrow", "torch", "trl"} & sys.modules.keys()
        sys.modules["pyarrow"] = None
        optfleet.arrow"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith("pip install 'optfleet[arrow]'\n")
