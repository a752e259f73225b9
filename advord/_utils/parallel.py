"""Run calls on whichever of joblib's back ends the user has chosen."""

from collections.abc import Iterable
from typing import Any

from joblib import Parallel


def results_as_they_come(calls: Iterable[Any], n_jobs: int | None, **options: Any) -> Iterable[Any]:
    """The results in order: one by one, or all at the end if the back end cannot do that."""
    try:
        parallel = Parallel(n_jobs, return_as="generator", **options)
    except ValueError:  # "multiprocessing" is one such
        parallel = Parallel(n_jobs, **options)
    return parallel(calls)
