"""A target as an attribute: a built-in one's name, or all of a user's file.

Lowered IR so stays checkable when the file has moved or changed.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i1, i64
from xdsl.ir import Attribute

from ...errors import Error
from ...planner.target import DEFAULT_TARGET, Target, built_in_target, target_from_table


@lru_cache(maxsize=64)
def target_to_attr(target: Target) -> Attribute:
    return StringAttr(target.name) if target.is_built_in else _to_attr(target.to_table())


@lru_cache(maxsize=64)
def target_from_attr(attr: Attribute | None) -> Target:
    value = DEFAULT_TARGET if attr is None else _from_attr(attr)
    if isinstance(value, str):
        return built_in_target(value)
    if not isinstance(value, dict):
        raise Error(f"the target must be a name or a dictionary, got {attr}")
    return target_from_table(cast(dict[str, object], value))


def _to_attr(value: object) -> Attribute:
    if isinstance(value, int):
        return IntegerAttr(int(value), i1 if isinstance(value, bool) else i64)
    if isinstance(value, str):
        return StringAttr(value)
    if isinstance(value, list | tuple):
        return ArrayAttr(map(_to_attr, cast(list[object], value)))
    table = cast(Mapping[str, object], value)
    return DictionaryAttr({key: _to_attr(item) for key, item in table.items()})


def _from_attr(attr: Attribute) -> object:
    if isinstance(attr, IntegerAttr):
        return bool(attr.value.data) if cast(IntegerAttr, attr).type == i1 else attr.value.data
    if isinstance(attr, DictionaryAttr):
        return {key: _from_attr(item) for key, item in attr.data.items()}
    if isinstance(attr, ArrayAttr):
        return list(map(_from_attr, cast(ArrayAttr[Attribute], attr).data))
    return attr.data if isinstance(attr, StringAttr) else attr
