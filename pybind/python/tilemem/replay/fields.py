"""Reading a recording's JSON, so that whatever is wrong with it is named by its op and key."""

from collections.abc import Mapping
from enum import Enum, IntFlag
from functools import reduce
from operator import or_
from typing import Any, TypeVar

import tilemem as tm

T = TypeVar("T")
E = TypeVar("E", bound=Enum)
F = TypeVar("F", bound=IntFlag)


class MalformedRecordingError(tm.Error, ValueError):
    """A file is not a recording that can be run."""


class MismatchError(tm.Error):
    """A result differs from the recorded one."""


class Fields:
    """A JSON object, and where in the file it is."""

    def __init__(self, values: object, step: str, prefix: str = "") -> None:
        if not isinstance(values, dict):
            what = f"key '{prefix[:-1]}'" if prefix else "it"
            raise MalformedRecordingError(f"{step}: {what} must be an object")
        self._values: dict[str, Any] = values
        self.step = step
        self._prefix = prefix

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def has(self, key: str) -> bool:
        """Whether a key is there and is not null."""
        return self._values.get(key) is not None

    def malformed(self, key: str, problem: str) -> MalformedRecordingError:
        """The error for a key that has a problem."""
        return MalformedRecordingError(f"{self.step}: key '{self._prefix}{key}' {problem}")

    def mismatch(self, what: str, found: object, recorded: object) -> MismatchError:
        """The error for a result that differs."""
        return MismatchError(f"{self.step}: {what} is {found}, but the recording has {recorded}")

    def expect(self, what: str, found: object, recorded: object) -> None:
        """Raises the error for a result, if it differs."""
        if found != recorded:
            raise self.mismatch(what, found, recorded)

    def is_null(self, key: str) -> bool:
        """Whether a key, which must be there, stands for a null pointer."""
        return self._get(key, object, "") is None

    def integer(self, key: str, default: int | None = None) -> int:
        """An unsigned 64-bit number."""
        return (
            default
            if default is not None and key not in self
            else self._unsigned(key, self._get(key, object, ""))
        )

    def optional_integer(self, key: str) -> int | None:
        """A number, unless the key is null or missing."""
        return self.integer(key) if self.has(key) else None

    def boolean(self, key: str) -> bool:
        """True or false, which C also writes as 1 and 0."""
        if (value := self._get(key, int, "true or false")) not in (0, 1):
            raise self.malformed(key, "must be true or false")
        return bool(value)

    def text(self, key: str, default: str | None = None) -> str:
        """A string."""
        return (
            default if default is not None and key not in self else self._get(key, str, "a string")
        )

    def choice(self, key: str, choices: Mapping[str, T], kind: str) -> T:
        """What a string names."""
        return self._chosen(key, self.text(key), choices, kind)

    def choices(self, key: str, choices: Mapping[str, T], kind: str) -> list[T] | None:
        """What each of a list of strings names."""
        return (
            None
            if self.is_null(key)
            else [self._chosen(key, name, choices, kind) for name in self._list(key)]
        )

    def enum(self, key: str, cls: type[E], default: E | None = None) -> E:
        """An enum's member, by name."""
        return (
            default
            if default is not None and key not in self
            else self.choice(key, cls.__members__, cls.__name__)
        )

    def flags(self, key: str, cls: type[F]) -> F:
        """Flags, as a list of names. None are set if the key is missing."""
        names = self.choices(key, cls.__members__, cls.__name__) if key in self else None
        return reduce(or_, names or [], cls(0))

    def integers(self, key: str) -> list[int] | None:
        """A list of unsigned numbers."""
        return (
            None if self.is_null(key) else [self._unsigned(key, item) for item in self._list(key)]
        )

    def child(self, key: str) -> "Fields":
        """An object."""
        return Fields(self._get(key, object, ""), self.step, f"{self._prefix}{key}.")

    def optional_child(self, key: str) -> "Fields | None":
        """An object, unless the key is null or missing."""
        return self.child(key) if self.has(key) else None

    def children(self, key: str) -> "list[Fields] | None":
        """A list of objects."""
        if self.is_null(key):
            return None
        items = enumerate(self._list(key))
        return [Fields(item, self.step, f"{self._prefix}{key}[{at}].") for at, item in items]

    def steps(self, key: str, noun: str, name_key: str) -> "list[Fields]":
        """A list of objects, each of which is known in messages by its index and name."""
        steps = [Fields(item, f"{noun} {at}") for at, item in enumerate(self._list(key))]
        for step in steps:
            step.step += f" ({step.text(name_key)})"
        return steps

    def _get(self, key: str, cls: type[T], kind: str) -> T:
        if key not in self._values:
            raise self.malformed(key, "is missing")
        value = self._values[key]
        if not isinstance(value, cls):
            raise self.malformed(key, f"must be {kind}")
        return value

    def _list(self, key: str) -> list[Any]:
        return self._get(key, list, "a list")

    def _unsigned(self, key: str, value: object) -> int:
        if type(value) is not int or not 0 <= value < 2**64:
            raise self.malformed(key, f"has {value!r:.40} where an unsigned integer belongs")
        return value

    def _chosen(self, key: str, name: object, choices: Mapping[str, T], kind: str) -> T:
        if not isinstance(name, str) or name not in choices:
            raise self.malformed(key, f"has {name!r:.40}, which is no known {kind}")
        return choices[name]
