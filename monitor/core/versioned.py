"""The base for dataclasses that are stored as JSON inside a row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter

Json = dict[str, Any]


@dataclass(frozen=True)
class VersionedJson:
    """Gives a dataclass a numbered stored format, so that its fields can change and old rows still open.

    A new field with a default needs nothing more. To rename or remove one, also in a nested dataclass, append
    a function to `UPGRADES` that turns the previous format's JSON into the new. JSON with no "format" key is
    format 1.
    """

    UPGRADES: ClassVar[Sequence[Callable[[Json], Json]]] = ()
    # Otherwise a renamed field would silently take its default.
    __pydantic_config__ = ConfigDict(extra="forbid")

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields = dict(stored)
        for upgrade in cls.UPGRADES[fields.pop("format", 1) - 1 :]:
            fields = upgrade(fields)
        model: Self = _adapter(cls).validate_python(fields)
        return model

    def to_json(self) -> Json:
        return asdict(self) | ({"format": len(self.UPGRADES) + 1} if self.UPGRADES else {})


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
