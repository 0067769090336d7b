"""A mapping that computes each value on first access. Most reports need only a few."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

Value = TypeVar("Value")


class LazyMapping(Mapping[str, Value]):
    """Maps each of `keys` to ``compute(key)``, which is called at most once."""

    def __init__(self, keys: Iterable[str], compute: Callable[[str], Value]) -> None:
        self._values: dict[str, Value | None] = dict.fromkeys(keys)
        self._compute = compute

    def __getitem__(self, key: str) -> Value:
        if (value := self._values[key]) is None:
            # NaN stands for what does not exist, and the caller may not have silenced numpy.
            with np.errstate(all="ignore"):
                value = self._values[key] = self._compute(key)
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
