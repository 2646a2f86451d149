"""A Log gives exactly what live environments gave."""

import functools
import pickle

import numpy as np
import pytest

import optfleet

ID = "llvm-autophase-ic-v0"
ACTIONS = ["-mem2reg", "-simplifycfg", "-early-cse", "-dce", "trigger-verifier-error"]
FAILING, TERMINAL = 4, 5
TASK = {"actions": ACTIONS, "terminal_action": True, "action_histogram": True}


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "run.db"
    with optfleet.Fleet(workers=1, log=path) as fleet:
        yield fleet, path


@pytest.fixture
def own(writer, request):
    """make(), make_vec() and read(), all for episodes that are tagged with the test's name."""
    fleet, path = writer
    tags = {"test": request.node.name}

    class Own:
        make = functools.partial(fleet.make, ID, tags=tags)
        make_vec = functools.partial(fleet.make_vec, ID, tags=tags)

        @staticmethod
        def read(**options):
            fleet.flush()
            return optfleet.Log(path, tags=tags, fleet=fleet, **options)

    return Own


class Witness:
    """Steps an Env, and keeps what it gave."""

    def __init__(self, env, last=None, rows=()):
        self.env, self.rows = env, list(rows)
        self.last = last or env.reset(seed=0)

    def step(self, *actions):
        for action in actions:
            observation, reward, terminated, truncated, info = self.env.step(action)
            ends = reward, terminated, truncated
            self.rows.append(row(self.last, action, ends, (observation, info)))
            self.last = observation, info
        return self

    def fork(self):
        return Witness(self.env.fork(), self.last, self.rows)


def row(before, action, ends, after):
    fields = {"actions": action, "outcomes": after[1]["outcome"]}
    fields.update(zip(("rewards", "terminated", "truncated"), ends, strict=True))
    for prefix, (observation, info) in (("", before), ("next_", after)):
        fields[prefix + "observations"] = observation
        fields[prefix + "state_ids"] = info["state_id"]
        if "action_mask" in info:
            fields[prefix + "action_masks"] = info["action_mask"].astype(bool)
    return fields


def check(rows, expected):
    assert len(rows) == len(expected) > 0
    for name in expected[0]:
        ours, theirs = getattr(rows, name), [one[name] for one in expected]
        if ours.dtype == object:
            assert ours.tolist() == theirs, name
        else:
            np.testing.assert_array_equal(ours, np.array(theirs), name, strict=True)
    assert (rows.action_masks is None) == ("action_masks" not in expected[0])


@pytest.mark.parametrize("mask", [None, "tried", "effective"])
@pytest.mark.parametrize("space", ["Autophase", "InstCountNorm", "IrInstructionCount", None])
def test_an_episode_needs_no_replay_to_be_as_it_was(own, mask, space):
    options = {"on_failure": "continue", "failure_reward": -2.5, "max_episode_steps": 9}
    env = own.make(**TASK, **options, action_mask=mask, observation_space=space)
    live = Witness(env).step(3, FAILING, 0, 0, 1, 1, FAILING, 2, 2, 3, TERMINAL)
    check(own.read(replay=False).arrays(), live.rows)


def test_a_mask_that_rules_out_everything_allows_everything(own):
    live = Witness(own.make(actions=["-dce", "-mem2reg"], action_mask="tried")).step(1, 0, 0, 1, 0)
    assert [one["next_action_masks"].sum() for one in live.rows][2:4] == [1, 2]
    check(own.read().arrays(), live.rows)


def test_a_mask_remembers_a_state_that_the_episode_returns_to(own):
    actions = ["-simplifycfg", "-break-crit-edges", "-loweratomic"]
    live = Witness(own.make(actions=actions, action_mask="tried")).step(*[1, 0, 2] * 4)
    assert any(
        one["state_ids"] != one["next_state_ids"] and not one["next_action_masks"].all()
        for one in live.rows
    )
    check(own.read().arrays(), live.rows)


def test_without_spaces_observations_and_rewards_are_zero(own):
    live = Witness(own.make(observation_space=None, reward_space=None)).step(103, 53)
    rows = own.read().arrays()
    check(rows, live.rows)
    assert not rows.has_reward.any()


def shaped(change):
    saved = change.before["InstCount"][0] - change.after["IrInstructionCount"]
    return change.reward + saved / 7 - change.had_no_effect - change.actions[-1] / 3


def pick(info, env, final=False):
    source = info["final_info"] if final else info
    return {key: source[key][env] for key in ("outcome", "state_id", "action_mask")}


@pytest.mark.parametrize("function", [None, shaped])
@pytest.mark.parametrize("mask", ["tried", "effective"])
@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_a_vector_environment_is_as_it_was_in_each_mode(own, programs, mode, mask, function):
    options = {"benchmarks": programs[:2], "max_episode_steps": 3, "reward_function": function}
    envs = own.make_vec(3, autoreset_mode=mode, action_mask=mask, **TASK, **options)
    for env in range(3):
        envs.tag([env], rank=env)
    rng, live = np.random.default_rng(1), [[], [], []]
    observations, info = envs.reset(seed=0)
    last, ended = [(observations[env], pick(info, env)) for env in range(3)], np.zeros(3, bool)
    for _ in range(14):
        actions = rng.integers(6, size=3)
        observations, rewards, terminated, truncated, info = envs.step(actions)
        ignored, ended = ended & (mode == "next_step"), terminated | truncated
        for env in range(3):
            now = after = observations[env], pick(info, env)
            if ended[env] and mode == "same_step":
                after = info["final_obs"][env], pick(info, env, final=True)
            if not ignored[env]:
                ends = rewards[env], terminated[env], truncated[env]
                live[env].append(row(last[env], actions[env], ends, after))
            last[env] = now
        if mode == "disabled" and ended.any():
            observations, info = envs.reset(options={"reset_mask": ended})
            for env in np.flatnonzero(ended):
                last[env] = observations[env], pick(info, env)
    log = own.read(replay=False)
    for env in range(3):
        check(log.select(tags={"rank": env}).arrays(), live[env])
    rows = log.arrays()
    assert rows.truncated.any() and {"PASS", "OPT_FAILED"} == set(rows.outcomes)
    assert {info.reward_space for info in log.infos} == {
        "shaped" if function else "IrInstructionCountOz"
    }


@pytest.mark.parametrize("mask", ["tried", "effective"])
def test_forks_count_their_ancestors_and_give_their_rows_on_request(own, mask):
    root = Witness(own.make(**TASK, action_mask=mask, on_failure="continue")).step(0, FAILING, 0)
    child = root.fork()
    root.step(1, 2)
    child.step(3, FAILING)
    grandchild = child.fork().fork().step(0, 2)
    child.step(1)
    log = own.read(replay=False)
    family = [(root, 0), (child, 3), (grandchild, 5)]
    for episode, (live, first) in zip(log.episodes(), family, strict=True):
        check(episode, live.rows[first:])
        assert episode.info.first_step == first and not episode.inherited.any()
    assert episode.prefix == ("-mem2reg", "-mem2reg", "-dce")
    assert episode.info.parent_episode_id == log.infos[1].episode_id
    for episode, (live, first) in zip(log.episodes(inherited=True), family, strict=True):
        check(episode, live.rows)
        assert episode.inherited.tolist() == [step < first for step in episode.steps]
        assert episode.prefix == () and set(episode.episode_ids) == {episode.info.episode_id}
    youngest = log.select(where=lambda info: info.first_step == 5)
    check(youngest.arrays(inherited=True), grandchild.rows)


@pytest.mark.parametrize("mask", ["tried", "effective"])
def test_a_checkpoint_from_another_fleet_goes_on_as_it_was(own, fleet, mask):
    options = {**TASK, "action_mask": mask, "on_failure": "continue"}
    elsewhere = Witness(fleet.make(ID, **options)).step(FAILING, 0, 0, FAILING)
    env = own.make(**options)
    env.load_state_dict(elsewhere.env.state_dict())
    live = Witness(env, elsewhere.last).step(3, 3)
    twin = live.fork().step(1, FAILING)
    fresh = Witness(env).step(0)
    log = own.read(replay=False)
    restored, forked, later = log.episodes(inherited=True)
    for episode, witness in ((restored, live), (forked, twin), (later, fresh)):
        check(episode, witness.rows)
    assert restored.prefix == ("-mem2reg", "-mem2reg") and restored.steps.tolist() == [4, 5]
    assert restored.info.tags.keys() == {"test"}
    *_, forked, _ = own.read().episodes(observe="IrSha1")
    assert forked.next_observed["IrSha1"].tolist() == forked.next_state_ids.tolist()


@pytest.mark.parametrize("mask", ["tried", "effective"])
def test_the_middle_of_a_multistep_is_rebuilt_as_single_steps_give_it(own, fleet, mask):
    # No other test has been to these states, so the log has no vector for them.
    options = {**TASK, "action_mask": mask, "on_failure": "continue"}
    options["benchmark"] = optfleet.Program("builtin-v0/hash", name=mask)
    options["actions"] = [
        "-sroa",
        "-gvn" if mask == "tried" else "-newgvn",
        *ACTIONS[1:3],
        ACTIONS[4],
    ]
    env = own.make(**options)
    env.reset()
    env.multistep([0, 0, 1, 2, FAILING, 3])
    env.multistep([3, 2, TERMINAL])
    single = Witness(fleet.make(ID, **options)).step(0, 0, 1, 2, FAILING, 3, 2, TERMINAL)
    with pytest.raises(optfleet.ObservationError, match=r"lacks .* replay=True"):
        own.read(replay=False).arrays()
    log = own.read()
    check(log.arrays(), single.rows)
    assert own.read().cursor == log.cursor


@pytest.mark.parametrize("space", ["Ir", "AutophaseDict", "IrInstructionCountOz"])
def test_other_kinds_of_observation_are_as_they_were(own, space):
    live = Witness(own.make(**{**TASK, "action_histogram": False}, observation_space=space))
    live.step(0, 0, 1, FAILING)
    check(own.read().arrays(), live.rows)


def test_a_replay_needs_only_the_log(tmp_path, fleet):
    source = tmp_path / "gone.c"
    source.write_text("int f(int x) { int y = x; return y + 0; }")
    with optfleet.Fleet(workers=1, log=tmp_path / "run.db") as first:
        env = first.make(benchmark=source)
        env.reset()
        seen = [env.observation["Ir"]]
        for action in ("-mem2reg", "function(instcombine)"):
            env.step(action)
            seen.append(env.observation["Ir"])
    source.unlink()
    rows = optfleet.Log(tmp_path / "run.db", fleet=fleet).arrays(observe=["Ir", "InstCountNorm"])
    assert [rows.observed["Ir"][0], *rows.next_observed["Ir"]] == seen and len(set(seen)) == 3
    assert rows.observed["InstCountNorm"].shape == (2, 69)
    assert rows.actions.tolist() == [103, -1] and rows.action_names[1] == "function(instcombine)"


def test_a_reward_function_is_told_of_the_step_and_its_reward_is_logged(own, fleet):
    changes = []
    live = Witness(own.make(**TASK, reward_function=lambda change: changes.append(change) or 3))
    plain = Witness(fleet.make(ID, **TASK)).step(0, 0)
    live.step(0, 0)
    assert [change.reward for change in changes] == [one["rewards"] for one in plain.rows]
    assert [change.had_no_effect for change in changes] == [False, True]
    assert changes[0].before["IrSha1"] == live.rows[0]["state_ids"] != changes[0].after["IrSha1"]
    assert live.env.multistep([])[1] == 0 and len(changes) == 2
    assert live.env.multistep([1, 2, FAILING, 3])[1] == 3
    assert changes[2].outcome == "OPT_FAILED" and changes[2].terminated
    rows = own.read().arrays()
    check(rows[:2], live.rows)
    assert rows.rewards.tolist() == [3, 3, 0, 0, 3]
    assert rows.has_reward.tolist() == [True, True, False, False, True]


@pytest.mark.parametrize("answer", [None, float("nan"), "1"])
def test_a_reward_function_that_fails_loses_no_step(own, answer):
    env, envs = (
        own.make(reward_function=lambda _: answer),
        own.make_vec(2, reward_function=lambda _: answer),
    )
    env.reset()
    envs.reset()
    for step in (lambda: env.step(103), lambda: envs.step([103, 103])):
        with pytest.raises(optfleet.UsageError, match="<lambda> must return a number"):
            step()
    with pytest.raises(optfleet.ActionError):
        envs.step([103, 999])
    assert not envs.batch.busy.any()
    rows = own.read().arrays()
    assert rows.next_state_ids.tolist() == [env.state_id] * 3 and not rows.has_reward.any()
    with pytest.raises(optfleet.UsageError, match="no function"):
        own.make(reward_function="IrInstructionCount")


def test_values_come_with_their_steps(own):
    env = own.make()
    env.reset()
    env.attach(logp=-1.5, logits=[1, 2], note="first", count=1)
    env.step(103)
    env.attach(count=2)
    env.step(103)
    values = own.read().arrays(values=["logp", "logits", "note", "count"]).values
    np.testing.assert_array_equal(values["logp"], [-1.5, np.nan], strict=True)
    np.testing.assert_array_equal(values["logits"], [[1, 2], [np.nan, np.nan]], strict=True)
    np.testing.assert_array_equal(values["count"], [1, 2], strict=True)
    assert values["note"].tolist() == ["first", None]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("window", [1, 10, 1000])
def test_batches_give_each_row_once(own, shuffle, window):
    env = own.make(**TASK, action_mask="tried")
    for length in range(1, 9):
        env.reset()
        for step in range(length):
            if length == 5:
                env.attach(pair=[step, 1])
            env.step(step % 2)
    log = pickle.loads(pickle.dumps(own.read()))
    whole = log.arrays(values="pair")
    read = functools.partial(log.batches, 5, shuffle=shuffle, window=window, values="pair")
    batches = list(read(seed=3))
    assert [len(batch) for batch in batches] == [5] * 7 + [1] and len(log) == 36
    assert len(list(read(drop_last=True))) == 7
    cursors = np.concatenate([batch.cursors for batch in batches])
    assert sorted(cursors) == whole.cursors.tolist()
    assert (cursors.tolist() != whole.cursors.tolist()) == shuffle
    assert cursors.tolist() == [cursor for batch in read(seed=3) for cursor in batch.cursors]
    for batch in batches:
        same = whole[np.searchsorted(whole.cursors, batch.cursors)]
        np.testing.assert_array_equal(batch.observations, same.observations)
        np.testing.assert_array_equal(batch.next_action_masks, same.next_action_masks)
        if batch.values["pair"].ndim == 2:
            np.testing.assert_array_equal(batch.values["pair"], same.values["pair"])
        else:
            assert np.isnan(same.values["pair"]).all()


def test_filters_choose_episodes_and_mixed_ones_come_only_as_episodes(own, programs):
    for rank, program in enumerate(programs):
        env = own.make(
            benchmark=program, observation_space="InstCount" if rank == 1 else "Autophase"
        )
        env.tag(rank=rank, note="a'; --" if rank else None)
        Witness(env).step(103)
    log = own.read()
    assert log.programs == sorted(programs)
    assert log.select(programs=programs[1]).environment.observation_space == "InstCount"
    assert log.select(tags={"rank": [0, 2]}).arrays().benchmarks.tolist() == programs[::2]
    assert log.select(tags={"note": "a'; --"}, programs=programs[:2]).programs == [programs[1]]
    assert log.select(tags={"note": None}).programs == [programs[0]]
    assert [episode.observations.shape[1] for episode in log.episodes()] == [56, 70, 56]
    for read in (log.arrays, log.batches):
        with pytest.raises(optfleet.UsageError, match=r"mixes environments \(Autophase.*InstCount"):
            read()
    nothing = log.select(tags={"rank": "0"})
    assert len(nothing) == 0 and list(nothing.episodes()) == []
    with pytest.raises(optfleet.UsageError, match="no transition"):
        nothing.arrays()
    for bad in (
        lambda: log.select(tags="rank"),
        lambda: log.select(programs=[3]),
        lambda: log.episodes(observe="Autofaze"),
        lambda: log.episodes(values=[1]),
        lambda: log.batches(0),
    ):
        with pytest.raises(optfleet.UsageError):
            bad()


@pytest.mark.parametrize("env_id", ["llvm-runtime-v0", "llvm-runtime-delayed-v0"])
def test_rewards_from_run_times_are_as_they_were(writer, env_id):
    fleet, path = writer
    env = fleet.make(env_id, actions=ACTIONS, estimator="min", tags={"test": env_id})
    live = Witness(env).step(0, 0, env.action_space.n - 1)
    fleet.flush()
    check(optfleet.Log(path, tags={"test": env_id}, replay=False).arrays(), live.rows)
