"""Graphs, views and size rewards, on small IR and against values recorded from CompilerGym."""

import gzip
import importlib.util
import json
import os
import pickle
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import gymnasium
import networkx
import numpy as np
import pytest

import optfleet
from optfleet import graph, inst2vec

ROOT = Path(__file__).resolve().parents[2]
GOLDEN = sorted((ROOT / "tests" / "golden").glob("*.bc"))
assert len(GOLDEN) == 9

SMALL = optfleet.Program.from_ir("""
@g = global i32 7
declare void @out(i32)
define i32 @f(i32 %x, i32 %unused) {
entry:
  %a = mul i32 %x, %x
  switch i32 %a, label %done [ i32 1, label %more ], !prof !0
more:
  store i32 1, ptr @g
  call void @out(i32 %a)
  br label %done
dead:
  br label %done
done:
  ret i32 %a
}
!0 = !{!"branch_weights", i32 3, i32 4}
""")

# The first holds assembly that LLVM reports, and the second makes it end the process.
UNLOWERABLE = [
    'call void asm sideeffect "nonsense", ""()',
    "call void @llvm.ppc.sync()",
]


def start(fleet, benchmark, env_id="llvm-v0", **options):
    env = fleet.make(env_id, benchmark=benchmark, **options)
    env.reset()
    return env


@pytest.fixture(scope="module")
def vocabulary():
    try:
        inst2vec.vectors()
    except optfleet.NotFoundError:
        pytest.skip("the dataset inst2vec is not installed")


def test_a_graph_follows_its_definition(fleet):
    value = start(fleet, SMALL).observation["ProgramlJson"]
    nodes = [
        (
            n["type"],
            n["text"],
            n["function"],
            n["block"],
            *n.get("features", {}).get("full_text", ""),
        )
        for n in value["nodes"]
    ]
    switch = "switch i32 %3, label %6 [\n    i32 1, label %4\n  ], !prof !0"
    assert nodes == [
        (0, "[external]", 0, 0),
        (0, "; undefined function", 0, 0, ""),
        (0, "mul", 1, 0, "%3 = mul i32 %0, %0"),
        (0, "switch", 1, 0, switch),
        (1, "i32", 1, 0, "i32 %3"),
        (0, "store", 1, 1, "store i32 1, ptr @g, align 4"),
        (0, "call", 1, 1, "call void @out(i32 %3)"),
        (1, "i32", 1, 1, "i32 %3"),
        (0, "br", 1, 1, "br label %6"),
        (0, "br", 1, 2, "br label %6"),
        (0, "ret", 1, 3, "ret i32 %3"),
        (1, "i32", 1, 3, "i32 %3"),
        (1, "i32", 1, 4, "i32 %0"),
        (2, "i32", 0, 4, "i32 1"),
        (2, "ptr", 0, 4, "@g = global i32 7"),
    ]
    links = [[], [], []]
    for link in value["links"]:
        links[link["flow"]].append((link["source"], link["target"], link["position"]))
    control = [(2, 3), (3, 5), (3, 10), (5, 6), (6, 8), (8, 10)]
    calls = [(0, 1), (0, 2), (1, 0), (1, 6), (6, 1), (10, 0)]
    assert sorted(links[0]) == [(*ends, 0) for ends in control]
    assert sorted(links[2]) == [(*ends, 0) for ends in calls]
    assert sorted(links[1]) == [
        *[(2, 4, 0), (2, 7, 0), (2, 11, 0), (4, 3, 0), (7, 6, 0), (11, 10, 0)],
        *[(12, 2, 0), (12, 2, 1), (13, 3, 2), (13, 5, 0), (14, 5, 1)],
    ]
    assert [one["name"] for one in value["graph"]["function"]] == ["out", "f"]
    weights = value["nodes"][3]["features"]
    assert [weights[f"llvm_profile_{n}_weight"] for n in ("total", "true", "false")] == [
        [7],
        [3],
        [4],
    ]


def test_masks_and_unnamed_structs_have_stable_texts(fleet):
    program = optfleet.Program.from_ir("""
        %0 = type { i8 }
        define <2 x i8> @f(<2 x i8> %v, ptr %p) {
          store [1 x %0] zeroinitializer, ptr %p
          %a = shufflevector <2 x i8> %v, <2 x i8> %v, <2 x i32> <i32 1, i32 poison>
          %b = shufflevector <2 x i8> %a, <2 x i8> %v, <2 x i32> <i32 1, i32 poison>
          ret <2 x i8> %b
        }""")
    nodes = start(fleet, program).observation["ProgramlJson"]["nodes"]
    assert [node["features"]["full_text"] for node in nodes if node["type"] == 2] == [
        ["[1 x struct] zeroinitializer"],
        ["<2 x i32> <i32 1, i32 poison>"],
    ]


def test_the_three_forms_of_a_graph_agree(fleet):
    seen = start(fleet, "builtin-v0/ledger").observation
    value, arrays, ours = seen["ProgramlJson"], seen["ProgramlArrays"], seen["Programl"]
    theirs = networkx.node_link_graph(value, edges="links")
    assert networkx.utils.graphs_equal(ours, theirs)
    assert networkx.utils.graphs_equal(ours.reverse(), theirs.reverse())
    assert dict(ours.in_degree) == dict(theirs.in_degree)
    columns = [*arrays.edge_index, arrays.edge_flow, arrays.edge_position]
    keys = ("source", "target", "flow", "position")
    assert np.transpose(columns).tolist() == [[one[k] for k in keys] for one in value["links"]]
    for node, token, kind in zip(value["nodes"], arrays.node_token, arrays.node_type, strict=True):
        assert graph.TOKENS[token] in (node["text"], "<array>", "<integer>")
        assert kind == node["type"]
        if kind == 0 and node["id"] and node["text"][0] != ";":
            assert node["text"] in node["features"]["full_text"][0].replace("(", " ").split()
    assert len(graph.TOKENS) <= graph.TOKEN_LIMIT


def test_a_graph_with_too_many_call_edges_is_refused(fleet):
    exits = "".join(f"b{i}:\n ret void\n" for i in range(3000))
    cases = " ".join(f"i32 {i}, label %b{i}" for i in range(3000))
    calls = " call void @f(i32 0)\n" * 3000
    ir = f"define void @f(i32 %x) {{\n{calls} switch i32 %x, label %b0 [{cases}]\n{exits}}}"
    with pytest.raises(optfleet.LimitError, match="limited to 8000000 edges"):
        start(fleet, optfleet.Program.from_ir(ir)).observation["ProgramlArrays"]


def outline(value):
    """What loading old bitcode leaves alone, with nodes named by function and rank."""
    nodes, functions = value["nodes"], value["graph"]["function"]
    ranks, names = Counter(), {}
    for node in nodes[1:]:
        if node["type"] == 0:
            function = re.sub(r"\.p0(i8)?", "", functions[node["function"]]["name"])
            names[node["id"]] = function, ranks[function], node["text"], node["block"]
            ranks[function] += 1
    names[0] = "outside"
    producers = {link["target"]: link["source"] for link in value["links"] if link["flow"] == 1}
    edges = Counter()
    for link in value["links"]:
        source, target = nodes[link["source"]], nodes[link["target"]]
        if link["flow"] != 1:
            edges[link["flow"], names[source["id"]], names[target["id"]], link["position"]] += 1
        elif target["type"] == 0 and "@llvm.lifetime" not in target["features"]["full_text"][0]:
            origin = names.get(producers.get(source["id"])), source["type"]
            kind = "ptr" if source["text"].endswith("*") else source["text"]
            edges[origin, kind, names[target["id"]], link["position"]] += 1
    return set(names.values()), edges, sum(node["type"] == 1 for node in nodes)


def test_graphs_equal_those_of_compilergym(fleet):
    for path in GOLDEN:
        theirs = json.loads(gzip.decompress(path.with_suffix(".programl.gz").read_bytes()))
        assert outline(start(fleet, path).observation["ProgramlJson"]) == outline(theirs), path


def test_inst2vec_knows_what_compilergym_knew(fleet, vocabulary):
    for path in GOLDEN:
        recorded = json.loads(path.with_suffix(".json").read_text())
        theirs = np.array(recorded["Inst2vecEmbeddingIndices"])
        statements = recorded["Inst2vecPreprocessedText"]
        np.testing.assert_array_equal(inst2vec.encode(statements, exact=True), theirs)
        ours = start(fleet, path).observation["Inst2vecEmbeddingIndices"]
        assert np.mean(ours == inst2vec.UNKNOWN) <= np.mean(theirs == inst2vec.UNKNOWN)


def test_inst2vec_maps_opaque_pointers(fleet, vocabulary):
    today, then = "<%ID> = load i32, ptr <%ID>, align 4", "<%ID> = load i32, i32* <%ID>, align 4"
    assert inst2vec.encode([today, then, "ret i32 <%ID>", "?"]).tolist() == [295, 295, 257, 8564]
    assert inst2vec.encode([today], exact=True).tolist() == [8564]
    envs = fleet.make_vec("llvm-v0", num_envs=2, benchmark=SMALL, observation_space="Inst2vec")
    rows, _ = envs.reset()
    assert rows in envs.observation_space
    folder = Path(os.environ.get("OPTFLEET_DATA", Path.home() / ".local/share/optfleet/datasets"))
    if (folder / "inst2vec").exists():  # whose hashes the first use has checked
        table = pickle.loads((folder / "inst2vec" / "embeddings.pickle").read_bytes())
        np.testing.assert_array_equal(inst2vec.vectors(), table)
    np.testing.assert_array_equal(rows[1][-1], inst2vec.vectors()[257])


def test_views_present_their_sources(fleet):
    env = start(fleet, SMALL)
    seen = env.observation
    assert seen["AutophaseDict"]["TotalInsts"] == seen["InstCountDict"]["TotalInstsCount"] == 7
    assert list(seen["AutophaseDict"].values()) == seen["Autophase"].tolist()
    assert seen["InstCountNorm"].dtype == np.float32
    np.testing.assert_allclose(seen["InstCountNorm"], seen["InstCount"][1:] / 7, rtol=1e-6)
    assert seen["InstCountNormDict"]["BrDensity"] == pytest.approx(2 / 7)
    assert start(fleet, seen["BitcodeFile"]).state_id == env.state_id
    assert seen["BitcodeFile"] != seen["BitcodeFile"]
    assert 1 <= seen["CpuInfo"]["cores_count"] <= os.cpu_count()
    assert len(seen["CpuInfo"]) == 12
    assert seen["Inst2vecPreprocessedText"][-1] == "ret i32 <%ID>"
    tokens = seen["LexedIrTuple"]
    assert tokens[:3] == [
        (63, "kw_source_filename", "keyword", ""),
        (3, "equal", "keyword", ""),
        (400, "StringConstant", "strval", "-"),
    ]
    assert seen["LexedIr"]["token_value"].tolist() == [token.value for token in tokens]
    assert (396, "GlobalVar", "strval", "out") in tokens
    (row,) = fleet.evaluate([SMALL], [""], observe=["InstCountDict"])
    assert row["observations"]["InstCountDict"] == seen["InstCountDict"]


@pytest.mark.parametrize(
    "name", sorted(set(optfleet.views.VIEWS) - {"Inst2vec", "Inst2vecEmbeddingIndices"})
)
def test_an_observation_is_inside_its_space(fleet, name):
    env = fleet.make("llvm-v0", benchmark=SMALL, observation_space=name)
    assert env.reset()[0] in env.observation_space
    assert env.observation_space.sample() in env.observation_space
    envs = fleet.make_vec("llvm-v0", num_envs=2, benchmark=SMALL, observation_space=name)
    envs.reset()
    assert envs.step([103, 10])[0] in envs.observation_space


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_graphs_come_as_one_batch(fleet, programs, mode):
    options = {"observation_space": "ProgramlArrays", "benchmarks": programs}
    options["max_episode_steps"] = 2
    ours = fleet.make_vec("llvm-v0", num_envs=3, autoreset_mode=mode, **options)
    makers = [lambda: fleet.make("llvm-v0", **options)] * 3
    theirs = gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    assert ours.reset(seed=1)[0] == theirs.reset(seed=1)[0]
    for action in (103, 53, 10):
        graphs = ours.step([action] * 3)[0]
        assert graphs == theirs.step([action] * 3)[0]
    assert list(graphs) == ours.batch.observe("ProgramlArrays")
    assert graphs[0] != graphs[1] or graphs[0] != graphs[2]
    np.testing.assert_array_equal(*graphs.node_graph[graphs.edge_index])
    assert graphs.node_offsets[-1] == graphs.num_nodes
    assert all(array.dtype == np.int64 and array.flags.carray for array in vars(graphs).values())


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_the_example_updates_a_graph_network(fleet):
    flags = ["--updates", "1", "--envs", "4", "--steps", "4"]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "gnn_policy.py", *flags],
        env={**os.environ, "OPTFLEET_BROKER": fleet.endpoint, "OMP_NUM_THREADS": "1"},
    )
    assert 0 < float(printed.split()[-1]) < np.inf


@pytest.mark.parametrize("stem", ["ObjectTextSize", "TextSize"])
@pytest.mark.parametrize("parameters", ["", "?codegen_level=0&minsize=0"])
def test_size_rewards_follow_their_formulas(fleet, stem, parameters):
    source = (ROOT / "programs" / "builtin-v0" / "sudoku.c").read_text()
    program = optfleet.Program.from_source(source)
    seen = start(fleet, program).observation
    first, o3, oz = (seen[stem + level + parameters] for level in ("O0", "O3", "Oz"))
    assert first == seen[f"ObjectTextSizeBytes{parameters}"]
    divisors = {"Bytes": 1, "Norm": first, "O3": max(first - o3, 1), "Oz": max(first - oz, 1)}
    for suffix, divisor in divisors.items():
        env = start(fleet, program, reward_space=stem + suffix + parameters)
        assert env.step("default<Oz>")[1] == pytest.approx((first - oz) / divisor)
        reward = env.fork().step("-reg2mem")[1]
        env.step("-reg2mem")
        size = env.observation[f"{stem}Bytes{parameters}"]
        assert reward == pytest.approx((oz - size) / divisor)
        assert reward != 0


def test_only_the_last_row_of_a_sequence_has_a_size_reward(logged):
    fleet, rows = logged
    env = start(fleet, "builtin-v0/sudoku", "llvm-autophase-codesize-v0", on_failure="continue")
    first = env.multistep("-sroa -simplifycfg -instcombine")[1]
    second = env.multistep("default<Oz> trigger-verifier-error -gvn")[1]
    assert first != 0 != second
    assert rows("reward") == [(None,), (None,), (first,), (None,), (second,)]


@pytest.mark.parametrize("call", UNLOWERABLE)
def test_a_module_that_cannot_be_lowered_costs_only_its_sizes(fleet, call):
    ir = f"define void @f() {{\n %a = alloca i8\n {call}\n ret void\n}}"
    env = start(fleet, optfleet.Program.from_ir(ir), "llvm-autophase-ic-v0")
    with pytest.raises(optfleet.ObservationError, match=r"mnemonic|Cannot select"):
        env.observation["ObjectTextSizeBytes"]
    assert env.step("-sroa")[1] == 1


@pytest.mark.parametrize("call", UNLOWERABLE)
def test_a_step_to_such_a_module_fails_and_keeps_the_state(fleet, call):
    # No code is made for the callee until it is inlined.
    ir = f"""define available_externally void @g() {{\n {call}\n ret void\n}}
             define void @f() {{\n call void @g()\n ret void\n}}"""
    options = {"failure_reward": -2, "on_failure": "continue"}
    options["reward_space"] = "ObjectTextSizeBytes"
    env = start(fleet, optfleet.Program.from_ir(ir), "llvm-ir-codesize-v0", **options)
    before = env.observation["Ir"]
    observation, reward, _, _, info = env.step("-inline")
    assert (observation, reward, info["outcome"]) == (before, -2, "COMPILE_FAILED")
    assert env.actions == []
    assert env.step("-elim-avail-extern")[4]["outcome"] == "PASS"
