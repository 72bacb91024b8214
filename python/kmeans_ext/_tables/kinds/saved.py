"""Read saved fields without trusting them."""

from collections.abc import Collection, Mapping
from math import inf
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Choice = TypeVar("Choice")


class Saved:
    """JSON data and arrays. Each method raises a ValueError or a KeyError if its field is unfit."""

    def __init__(self, owner: str, fields: Mapping[str, Any]) -> None:
        self.owner, self._fields = owner, fields

    def require(self, condition: Any, problem: str) -> None:
        if not condition:
            raise ValueError(f"{self.owner} {problem}")

    def has(self, key: str) -> bool:
        return self._fields[key] is not None

    def typed(self, key: str, expected: Any) -> Any:
        value = self._fields[key]
        self.require(isinstance(value, expected), f"has a {type(value).__name__} as its {key}")
        return value

    def choice(self, key: str, choices: Collection[Choice]) -> Choice:
        value: Choice = self.typed(key, str | None)
        self.require(value in choices, f"has the unknown {key} {value!r}")
        return value

    def number(self, key: str, above: float = -inf, most: float = inf) -> float:
        value = float(self.typed(key, int | float))
        self.require(above < value <= most and value < inf, f"has {value} as its {key}")
        return value

    def share(self, key: str) -> float:
        return self.number(key, -np.finfo(float).tiny, 1)

    def array(self, key: str, dtype: type, *shape: int | None) -> NDArray[Any]:
        """A copy. None stands for any length but 0."""
        array: Any = self._fields.get(key)
        self.require(
            isinstance(array, np.ndarray)
            and array.dtype.newbyteorder("=") == dtype
            and array.ndim == len(shape)
            and all(
                length == (wanted or length) > 0
                for length, wanted in zip(array.shape, shape, strict=True)
            )
            and np.isfinite(array).all(),
            f"lacks finite {dtype.__name__} values of the right shape as its {key}",
        )
        return np.array(array, dtype, order="C")
