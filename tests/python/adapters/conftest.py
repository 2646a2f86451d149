"""What the adapters' tests share."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _one_torch_thread():
    pytest.importorskip("torch").set_num_threads(1)


@pytest.fixture(scope="session")
def task(programs):
    """Options under which episodes end in every way, and at different times.

    Action 3 fails, and action 4 is the terminal one.
    """
    return {
        "benchmarks": programs,
        "actions": ["-mem2reg", "-simplifycfg", "-early-cse", "trigger-verifier-error"],
        "terminal_action": True,
        "max_episode_steps": 3,
    }


@pytest.fixture(scope="session")
def calm(programs):
    """Options under which every episode is cut after three steps."""
    return {
        "benchmarks": programs,
        "actions": ["-mem2reg", "-simplifycfg", "-early-cse", "-dce"],
        "max_episode_steps": 3,
    }
