"""The replay buffer over a log, its benchmark, and the example that trains from it."""

import json
import pathlib
import pickle
import runpy
import sys

import numpy as np
import pytest

import optfleet

torch = pytest.importorskip("torch")
data = pytest.importorskip("torchrl.data")

from optfleet.log import bench, torchrl  # noqa: E402
from optfleet.log.torchrl import LogReplayBuffer  # noqa: E402
from optfleet.torchrl import FleetEnv  # noqa: E402

ID = "llvm-autophase-ic-v0"
ENVS, STEPS = 4, 12
ROWS = ENVS * STEPS
EXAMPLE = pathlib.Path(__file__).parents[2] / "examples" / "offline_cql.py"


@pytest.fixture(scope="module")
def played(tmp_path_factory, programs):
    """A log, and the rollout that wrote it. Its episodes end in every way."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("log") / "run.db"
    with optfleet.Fleet(workers=1, log=path) as fleet:
        env = FleetEnv(
            fleet,
            ID,
            ENVS,
            benchmarks=programs,
            actions=["-mem2reg", "-simplifycfg", "-dce", "-sroa", "trigger-verifier-error"],
            terminal_action=True,
            action_histogram=True,
            action_mask="tried",
            max_episode_steps=4,
            tags={"by": "rollout"},
        )
        env.set_seed(0)
        rollout = env.rollout(STEPS, break_when_any_done=False)
        odd = fleet.make(ID, tags={"by": "hand"})
        odd.reset()
        odd.step(103)
        odd.step("function(sroa,gvn)")
        odd.step(53)
        odd.attach(logits=[1, 2], note="text")
        odd.fork().step(10)
        text = fleet.make("llvm-ir-ic-v0", tags={"by": "text"})
        text.reset()
        text.step(103)
    return path, rollout


@pytest.fixture
def log(played):
    return optfleet.Log(played[0], tags={"by": "rollout"}, replay=False)


def check(sample, played):
    """The logger got a row from each environment in turn."""
    rollout = played[1].permute(1, 0).reshape(-1)[sample["cursor"] - 1]
    keys = set(rollout.keys(True, True)) - {"done", "terminated", "truncated"}
    assert {"action_mask", ("next", "reward"), ("next", "done")} < keys
    for key in keys:
        torch.testing.assert_close(sample[key], rollout[key], rtol=0, atol=0)


def test_the_buffer_holds_what_a_rollout_gave(log, played):
    buffer = LogReplayBuffer(log, batch_size=500)
    assert len(buffer) == ROWS
    assert buffer[:]["next", "terminated"].any() and buffer[:]["next", "truncated"].any()
    check(buffer[:], played)
    sample = buffer.sample()
    check(sample, played)
    assert len(sample["cursor"].unique()) == ROWS
    sample["observation"].zero_()
    sample["next", "extra"] = sample["action"]
    check(buffer.sample(), played)


def test_without_replacement_an_epoch_has_each_row_once(log, played):
    epoch = torch.cat(
        list(LogReplayBuffer(log, sampler=data.SamplerWithoutReplacement(), batch_size=10))
    )
    check(epoch, played)
    assert sorted(epoch["cursor"].tolist()) == list(range(1, ROWS + 1))


def test_priorities_start_equal_and_steer_the_sample(log, played):
    np.random.seed(0)
    buffer = LogReplayBuffer(log, sampler=data.PrioritizedSampler(ROWS, 1.0, 0.5))
    sample = buffer.sample(1000)
    check(sample, played)
    assert len(sample["cursor"].unique()) == ROWS
    sample["td_error"] = torch.where(sample["cursor"] == 7, 1e3, 1e-6)
    buffer.update_tensordict_priority(sample)
    assert buffer.sample(50)["cursor"].tolist() == [7] * 50
    with pytest.raises(optfleet.UsageError, match=f"give it {ROWS} or more"):
        LogReplayBuffer(log, sampler=data.PrioritizedSampler(ROWS - 1, 1.0, 0.5))


@pytest.mark.parametrize(
    "make",
    [
        lambda: data.SliceSampler(slice_len=2),
        lambda: data.SliceSampler(slice_len=2, traj_key="episode", cache_values=True),
        lambda: data.SliceSamplerWithoutReplacement(
            slice_len=2, traj_key="episode", drop_last=True
        ),
        lambda: data.PrioritizedSliceSampler(ROWS, 0.7, 0.5, slice_len=2, traj_key="episode"),
    ],
)
@pytest.mark.filterwarnings("ignore:SliceSampler returned a short")  # some episodes have one step
def test_a_slice_is_consecutive_steps_of_one_episode(log, played, make):
    buffer = LogReplayBuffer(log, sampler=make(), batch_size=8)
    for _ in range(10):
        first, second = buffer.sample().reshape(-1, 2).unbind(1)
        check(first, played)
        assert torch.equal(first["next", "observation"], second["observation"])
        assert torch.equal(first["step_count"] + 1, second["step_count"])
        assert not first["next", "done"].any()


def test_a_buffer_pickles_and_checkpoints_without_its_rows(log, played, tmp_path):
    def make(source=log):
        return LogReplayBuffer(source, sampler=data.SamplerWithoutReplacement(), batch_size=16)

    buffer = make()
    buffer.sample()
    pickled, restored, loaded = pickle.loads(pickle.dumps(buffer)), make(), make()
    restored.load_state_dict(buffer.state_dict())
    buffer.dumps(tmp_path)
    loaded.loads(tmp_path)
    following = buffer.sample()["cursor"]
    for twin in (pickled, restored, loaded):
        sample = twin.sample()
        check(sample, played)
        assert torch.equal(sample["cursor"], following)
    other = make(log.select(where=lambda info: info.length > 1))
    for load in (lambda: other.load_state_dict(buffer.state_dict()), lambda: other.loads(tmp_path)):
        with pytest.raises(optfleet.UsageError, match="other rows"):
            load()
    with pytest.raises(RuntimeError, match="writing"):
        buffer.extend(sample)
    with pytest.raises(optfleet.UsageError, match="read-only"):
        buffer[0] = sample[0]


@pytest.mark.parametrize("fill_rows", [1, 2, 100])
def test_a_step_outside_the_action_space_splits_its_episode(played, fleet, monkeypatch, fill_rows):
    monkeypatch.setattr(torchrl, "_FILL_ROWS", fill_rows)
    log = optfleet.Log(played[0], tags={"by": "hand"}, fleet=fleet)
    with pytest.warns(UserWarning, match="left out 2 steps"):
        rows = LogReplayBuffer(log, inherited=True, values="logits", observe="InstCount")[:]
    assert rows["action"].tolist() == [103, 53, 103, 53, 10]
    assert rows["episode"].tolist() == [0, 1, 2, 3, 3]
    assert rows["values", "logits"].nan_to_num().tolist() == [[0, 0]] * 4 + [[1, 2]]
    assert rows["InstCount"][0, 0] > rows["next", "InstCount"][0, 0]


def test_what_is_no_tensor_is_refused(played, fleet, log, tmp_path):
    for tag, options in (("text", {}), ("hand", {"values": "note"})):
        with pytest.raises(optfleet.UsageError, match=r"not numbers.*Log.batches"):
            LogReplayBuffer(optfleet.Log(played[0], tags={"by": tag}, fleet=fleet), **options)
    with pytest.raises(optfleet.HostError, match="scratch_dir"):
        LogReplayBuffer(log, scratch_dir=tmp_path / "missing")


def test_the_benchmark_times_each_sampler_and_fails_on_a_miss(monkeypatch, capsys):
    monkeypatch.setattr(bench, "_CALLS", 1)
    monkeypatch.setattr(bench, "TARGET", 0)
    monkeypatch.setattr(sys, "argv", ["bench", "--rows", "1", "--turns", "1", "--json"])
    assert bench.main() == 1
    result = json.loads(capsys.readouterr().out)
    assert result["rows"] == 64 * 45 and len(result["samplers"]) == 4
    assert "prioritised" in bench.describe(result)


def test_the_example_learns_from_a_log_alone(tmp_path, monkeypatch, capsys, fleet):
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    example = runpy.run_path(str(EXAMPLE))
    path = tmp_path / "random.db"
    example["collect"](path, 30)
    monkeypatch.setattr(optfleet, "Fleet", None)
    monkeypatch.setitem(example["main"].__globals__, "RANDOM_EPISODES", 2)
    monkeypatch.setattr(
        sys, "argv", ["cql", f"--log={path}", "--updates=150", "--seeds=1", "--json"]
    )
    example["main"]()
    result = json.loads(capsys.readouterr().out)
    assert result["transitions"] == 600 and result["gain"] > 1
    assert not result["beats_random"] and "needs two or more" in example["describe"](result)
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 7))
    verdicts = [example["compare"]("cql", noise + gain, np.zeros(7)) for gain in (0.1, 0, -0.1)]
    assert [verdict["beats_random"] for verdict in verdicts] == [True, False, False]
