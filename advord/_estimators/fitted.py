"""How an estimator shows the frozen model that it wraps."""

from dataclasses import replace
from functools import reduce
from typing import Any

import msgspec


class FittedAttribute:
    """The part of ``estimator._model`` at a dotted path. It is absent where that part is None.

    ``only_if`` is a test of the model. Assigning gives the estimator a new model with that part.
    """

    def __init__(self, path: str, only_if: Any = None) -> None:
        self._path, self._only_if = path.split("."), only_if

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        model = vars(estimator).get("_model")
        value = reduce(lambda part, name: getattr(part, name, None), self._path, model)
        if value is None or (self._only_if and not self._only_if(model)):
            raise AttributeError(
                f"{type(estimator).__name__!r} object has no attribute {self._name!r}"
            )
        return value

    def __set__(self, estimator: Any, value: Any) -> None:
        self.__get__(estimator)
        with_model(estimator, _replaced(vars(estimator)["_model"], self._path, value))


def with_model(estimator: Any, model: Any) -> Any:
    """Make ``estimator`` the wrapper of a model that was trained earlier."""
    vars(estimator)["_model"] = model
    return estimator


def _replaced(whole: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    part = _replaced(getattr(whole, name), rest, value) if rest else value
    if isinstance(whole, msgspec.Struct):
        return msgspec.structs.replace(whole, **{name: part})
    return replace(whole, **{name: part})
