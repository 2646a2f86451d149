"""Records with the manners of the pydantic 1 models that CompilerGym's are."""

import builtins
import copy
import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.dict()
    return [_plain(item) for item in value] if isinstance(value, list) else value


class Record:
    """Annotations declare the fields, and class attributes their defaults.

    Unknown keywords are ignored. A missing or bad field is a ValueError.
    """

    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls._fields = tuple(dict.fromkeys([*cls._fields, *inspect.get_annotations(cls)]))

    def __init__(self, **given: Any) -> None:
        kind = type(self)
        for name in self._fields:
            if name not in given and not hasattr(kind, name):
                raise ValueError(f"{kind.__name__} needs the field {name}")
            setattr(self, name, given[name] if name in given else copy.copy(getattr(kind, name)))
        try:
            self._check()
        except TypeError as failure:
            raise ValueError(f"a field of {kind.__name__} has the wrong type: {failure}") from None

    def _check(self) -> None:
        """A subclass converts and checks its fields here."""

    @classmethod
    def parse_obj(cls, fields: Any) -> Self:
        return cls(**dict(fields))

    @classmethod
    def parse_raw(cls, text: str | bytes) -> Self:
        return cls.parse_obj(json.loads(text))

    def dict(self) -> builtins.dict[str, Any]:
        return {name: _plain(value) for name, value in self}

    def json(self, **options: Any) -> str:
        return json.dumps(self.dict(), **options)

    def copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        twin = copy.deepcopy(self) if deep else copy.copy(self)
        vars(twin).update(update or {})
        return twin

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name)) for name in self._fields)

    def __eq__(self, other: object) -> bool:
        return self.dict() == _plain(other)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return " ".join(f"{name}={value!r}" for name, value in self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self)})"
