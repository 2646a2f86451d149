"""Trains a graph network as a policy on ProGraML graphs, by REINFORCE, in plain PyTorch.

A vector environment gives its graphs as one batch, whose arrays become tensors without a copy.

    python examples/gnn_policy.py --updates 20
"""

import argparse

import torch
from torch import nn

import optfleet
from optfleet import graph

PROGRAMS = ["builtin-v0/sort", "builtin-v0/hash", "builtin-v0/sudoku"]
POSITIONS = 8  # later operands share the last embedding


class Policy(nn.Module):
    """Passes messages both ways along each kind of edge, then averages each graph's nodes."""

    def __init__(self, actions: int, width: int = 32, rounds: int = 2) -> None:
        super().__init__()
        self.rounds = rounds
        self.token = nn.Embedding(graph.TOKEN_LIMIT, width)
        self.node_type = nn.Embedding(len(graph.NODE_TYPES), width)
        self.forward_gate = nn.Embedding(len(graph.FLOWS) * POSITIONS, width)
        self.backward_gate = nn.Embedding(len(graph.FLOWS) * POSITIONS, width)
        self.update = nn.GRUCell(width, width)
        self.head = nn.Linear(width, actions)

    def forward(self, graphs: graph.GraphBatch) -> torch.Tensor:
        tensors = {name: torch.from_numpy(array) for name, array in vars(graphs).items()}
        source, target = tensors["edge_index"]
        kind = tensors["edge_flow"] * POSITIONS + tensors["edge_position"].clamp(max=POSITIONS - 1)
        state = self.token(tensors["node_token"]) + self.node_type(tensors["node_type"])
        for _ in range(self.rounds):
            messages = torch.zeros_like(state)
            messages.index_add_(0, target, state[source] * self.forward_gate(kind))
            messages.index_add_(0, source, state[target] * self.backward_gate(kind))
            state = self.update(messages, state)
        sums = state.new_zeros(len(graphs), state.shape[1])
        sums.index_add_(0, tensors["node_graph"], state)
        logits: torch.Tensor = self.head(sums / tensors["node_offsets"].diff().unsqueeze(1))
        return logits


def play(envs: optfleet.VectorEnv, policy: Policy, steps: int) -> tuple[torch.Tensor, torch.Tensor]:
    """One episode in each environment. Returns log probabilities and rewards, a row per step."""
    graphs, _ = envs.reset()
    log_probabilities, rewards = [], []
    for _ in range(steps):
        logits = policy(graphs).log_softmax(1)
        actions = torch.multinomial(logits.exp(), 1)
        graphs, reward, *_ = envs.step(actions.squeeze(1).numpy())
        log_probabilities.append(logits.gather(1, actions).squeeze(1))
        rewards.append(torch.from_numpy(reward).float())
    return torch.stack(log_probabilities), torch.stack(rewards)


def train(fleet: optfleet.Fleet, updates: int, num_envs: int, steps: int) -> Policy:
    envs = fleet.make_vec(
        "llvm-ic-v0",
        num_envs=num_envs,
        benchmarks=PROGRAMS,
        observation_space="ProgramlArrays",
        actions="autophase",
        on_failure="continue",
    )
    envs.reset(seed=0)
    torch.manual_seed(0)
    policy = Policy(len(envs.batch.action_names))
    optimiser = torch.optim.Adam(policy.parameters(), lr=1e-2)
    for update in range(updates):
        log_probabilities, rewards = play(envs, policy, steps)
        returns = rewards.flip(0).cumsum(0).flip(0)
        loss = -(log_probabilities * (returns - returns.mean(1, keepdim=True))).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        optimiser.step()
        print(f"update {update}: return {returns[0].mean():.3f}, gradient {norm:.4f}", flush=True)
    return policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=20)
    parser.add_argument("--envs", type=int, default=8)
    parser.add_argument("--steps", type=int, default=8, help="in each episode")
    options = parser.parse_args()
    train(optfleet.default_fleet(), options.updates, options.envs, options.steps)


if __name__ == "__main__":
    main()
