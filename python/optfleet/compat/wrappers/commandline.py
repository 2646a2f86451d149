"""Wrappers that change the set of flags."""

from collections.abc import Iterable
from typing import Any, Self

from optfleet.compat.spaces import Commandline, CommandlineFlag
from optfleet.compat.spaces.actions import is_many
from optfleet.compat.util.gym_type_hints import StepType
from optfleet.compat.wrappers.core import ActionWrapper, CompilerEnvWrapper

_END = CommandlineFlag("end-of-episode", "# end-of-episode", "End the episode")


def _items(space: Commandline) -> list[CommandlineFlag]:
    return list(map(CommandlineFlag, space.names, space.flags, space.descriptions))


class CommandlineWithTerminalAction(CompilerEnvWrapper):
    """Adds a last action, which ends the episode."""

    def __init__(self, env: Any, terminal: CommandlineFlag = _END) -> None:
        super().__init__(env)
        space = env.action_space
        self._terminal = space.n
        self.action_space = Commandline(
            [*_items(space), terminal], f"{type(self).__name__}<{space.name}>"
        )

    def multistep(self, actions: Iterable[Any], *arguments: Any, **keywords: Any) -> StepType:
        """Takes the actions up to any terminal one."""
        actions = list(actions)
        if self._terminal not in actions:
            return super().multistep(actions, *arguments, **keywords)
        before = actions[: actions.index(self._terminal)]
        observation, reward, _, info = super().multistep(before, *arguments, **keywords)
        return observation, reward, True, {**info, "terminal_action": True}

    def fork(self) -> Self:
        """A fork, with the same actions."""
        return self._around_fork()


class ConstrainedCommandline(ActionWrapper):
    """Only `flags` are actions, numbered in the order given."""

    def __init__(self, env: Any, flags: Iterable[str], name: str | None = None) -> None:
        super().__init__(env)
        space = env.action_space
        self._inner = [space[flag] for flag in flags]
        self._outer = {inner: outer for outer, inner in enumerate(self._inner)}
        items = _items(space)
        self.action_space = Commandline(
            [items[inner] for inner in self._inner],
            name or f"{type(self).__name__}<{space.name}, {len(self._inner)}>",
        )

    def action(self, action: Any) -> Any:
        """From this wrapper's index, or several, to the environment's."""
        if is_many(action):
            return list(map(self.action, action))
        if not 0 <= action < len(self._inner):
            raise IndexError(f"action {action} is not in range [0, {len(self._inner)})")
        return self._inner[action]

    def reverse_action(self, action: Any) -> Any:
        """Undoes `action()`."""
        return list(map(self.reverse_action, action)) if is_many(action) else self._outer[action]

    @property
    def actions(self) -> Any:
        """The episode's actions, as this wrapper numbers them."""
        return self.reverse_action(self.env.actions)

    def fork(self) -> Self:
        """A fork, with the same actions."""
        return self._around_fork()
