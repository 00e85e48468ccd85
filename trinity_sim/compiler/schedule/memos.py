"""Remembers many small results of a workload, without keeping the workload alive."""

import weakref
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

from trinity_sim.compiler.lower.workload import Workload

Function = TypeVar("Function", bound=Callable[..., Any])


def weak_lru_cache(maxsize: int) -> Callable[[Function], Function]:
    """For a function of a workload first. That holds its model's file, which may be gigabytes."""

    def decorate(function: Function) -> Function:
        @lru_cache(maxsize)
        def remembered(workload: weakref.ref[Workload], *others: Hashable) -> Any:
            return function(workload(), *others)

        return cast(Function, lambda workload, *others: remembered(weakref.ref(workload), *others))

    return decorate
