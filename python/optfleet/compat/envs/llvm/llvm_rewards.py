"""The twelve size rewards: the fall in a cost, as it is or over a constant of the benchmark."""

from typing import Any, Self

from optfleet.compat.spaces import Reward


class CostFunctionReward(Reward):
    """The fall in the observation `cost_function`, which starts as `init_cost_function`."""

    def __init__(self, cost_function: str, init_cost_function: str, **options: Any) -> None:
        super().__init__(observation_spaces=[cost_function], **options)
        self.cost_function = cost_function
        self.init_cost_function = init_cost_function
        self.previous_cost: Any = None
        self.cost_norm: Any = None

    def get_cost_norm(self, observation_view: Any) -> Any:
        """What the fall is divided by."""
        return 1

    def reset(self, benchmark: Any, observation_view: Any) -> None:
        """Forgets the previous cost."""
        self.previous_cost = self.cost_norm = None

    def update(self, actions: list[int], observations: list[Any], observation_view: Any) -> float:
        """Returns the fall since the last call."""
        if self.previous_cost is None:
            self.cost_norm = self.get_cost_norm(observation_view)
            self.previous_cost = observation_view[self.init_cost_function]
        previous, self.previous_cost = self.previous_cost, observations[0]
        return float((previous - self.previous_cost) / self.cost_norm)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Every fork copies all twelve, whose changing parts are numbers."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin


class NormalizedReward(CostFunctionReward):
    """As a share of the initial cost."""

    def get_cost_norm(self, observation_view: Any) -> Any:
        """The initial cost, and at least 1."""
        return max(observation_view[self.init_cost_function], 1)


class BaselineImprovementNormalizedReward(CostFunctionReward):
    """As a share of what a baseline pipeline gains."""

    def __init__(self, baseline_cost_function: str, **options: Any) -> None:
        super().__init__(**options)
        self.baseline_cost_function = baseline_cost_function

    def get_cost_norm(self, observation_view: Any) -> Any:
        """The baseline's gain, and at least 1."""
        initial = observation_view[self.init_cost_function]
        return max(initial - observation_view[self.baseline_cost_function], 1)


def _family(cost: str, stem: str, platform_dependent: bool) -> list[Reward]:
    shared: dict[str, Any] = {
        "cost_function": cost,
        "init_cost_function": f"{stem}O0",
        "default_negates_returns": True,
        "deterministic": True,
        "platform_dependent": platform_dependent,
    }
    return [
        CostFunctionReward(name=cost, **shared),
        NormalizedReward(name=f"{stem}Norm", max=1, **shared),
        *(
            BaselineImprovementNormalizedReward(name, name=name, success_threshold=1, **shared)
            for name in (f"{stem}O3", f"{stem}Oz")
        ),
    ]


# Each environment takes copies.
REWARDS = (
    *_family("IrInstructionCount", "IrInstructionCount", False),
    *_family("ObjectTextSizeBytes", "ObjectTextSize", True),
    *_family("TextSizeBytes", "TextSize", True),
)
