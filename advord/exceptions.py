"""The errors and warnings that advord adds. A missed tolerance is scikit-learn's
``ConvergenceWarning``, and other bad input is a ``ValueError``.
"""

__all__ = ["DegenerateModelWarning", "ProblemTooLargeError"]


class ProblemTooLargeError(MemoryError, ValueError):
    """The work cannot fit in memory. The message gives its size and an alternative."""


class DegenerateModelWarning(UserWarning):
    """The fit succeeded, but the model gives the same answer whatever its input."""
