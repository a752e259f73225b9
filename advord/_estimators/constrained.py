"""The linear adversarial classifier under the user's own constraints and penalty."""

from dataclasses import dataclass, field
from typing import Any, Self

from advord._estimators.adversarial import AdversarialClassifier
from advord._estimators.diagnostics import check_fit
from advord._training.path import ConstrainedSpec, TrainingData
from advord._utils.kernels import Kernel
from advord._utils.stored import NotSaved
from advord._utils.validation import check_choice, unchanged_on_failure

FUNCTIONS = ("constraints", "penalty")


@dataclass(eq=False, repr=False, kw_only=True)
class ConstrainedOrdinalClassifier(AdversarialClassifier):
    """Predict ordered labels with a linear model that obeys your constraints, such as signs.

    It is the linear model of :class:`AdversarialOrdinalClassifier` under any convex constraints
    and penalty that cvxpy can state: signs, sparsity or fairness, say. Its duality gap is for that
    whole problem.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss against the penalties.
    constraints : callable, optional
        ``constraints(coef, theta)`` returns a list of cvxpy constraints. ``coef`` is a variable
        that becomes ``coef_``, and ``theta`` an expression that becomes ``thresholds_`` or
        ``intercept_``; it is None for multiclass features without intercepts.
    penalty : callable, optional
        ``penalty(coef, theta)`` returns a convex scalar, which is added to the objective.
    features : {"auto", "threshold", "multiclass"}, default="auto"
        One score cut at K - 1 thresholds, or one score for each level. "auto" goes by the loss.
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
    temperature : "auto" or float, default="auto"
        As in :class:`AdversarialOrdinalClassifier`. 0 is the paper's game, without probabilities.
    actions : list, optional
        What ``predict`` returns for each row of a loss matrix beyond the levels. With a name for
        every row, the actions are apart from the levels, and may be fewer.
    fit_intercept : bool, default=True
        Whether multiclass features have an intercept for each level.
    intercept_penalty : float or "auto", default="auto"
        ``rho``. "auto" is 1e-4, on the offsets of centred columns. Your functions always see the
        parameters of the columns as given.
    classes : list, optional
        The levels, lowest first.
    class_weight : dict or "balanced", optional
    solver : {"clarabel", "osqp"}, default="clarabel"
        "osqp" needs a quadratic program, and so a temperature of 0.
    tol : float, default=1e-6
        The relative duality gap to reach. A fit that misses it warns, and still meets the
        constraints.
    max_iter : int, optional
        The limit on the solver's iterations, or at a temperature on proximal Newton steps.
    verbose : bool, default=False
        Show the solver's progress.

    Attributes
    ----------
    coef_ : array of shape (1, d) or (K, d)
        Weights that the solver leaves all but zero are exactly zero, where ``tol`` allows.
    thresholds_ : array of shape (K - 1,)
        With threshold features.
    intercept_ : array of shape (K,)
        With multiclass features.
    levels_, classes_ : arrays of shape (K,)
        The scale, lowest first, and the same labels sorted.
    temperature_ : float
    features_ : {"threshold", "multiclass"}
        What the fit used.
    objective_ : float
        With your penalty.
    duality_gap_ : float
        ``objective_`` is within this share of the constrained optimum.
    converged_ : bool
    n_iter_ : int
    gap_history_ : array

    References
    ----------
    Fathony, Bashiri and Ziebart (2017). Adversarial surrogate losses for ordinal regression. NIPS.

    Examples
    --------
    The second column would get a negative weight, which is ruled out here.

    >>> from advord import ConstrainedOrdinalClassifier
    >>> X, y = [[0, 3], [1, 2], [2, 2], [3, 1], [4, 0], [5, 0]], [1, 1, 2, 2, 3, 3]
    >>> model = ConstrainedOrdinalClassifier(10, constraints=lambda coef, theta: [coef >= 0])
    >>> (model.fit(X, y).coef_ > 0).tolist()
    [[True, False]]
    """

    C: float = field(default=1.0, kw_only=False)
    constraints: Any = None
    penalty: Any = None
    solver: str = "clarabel"
    # The model is linear, so these are no parameters of it.
    kernel: Any = field(default="linear", init=False)
    degree: int = field(default=3, init=False)
    coef0: float = field(default=1.0, init=False)
    n_landmarks: int | None = field(default=None, init=False)
    random_state: Any = field(default=None, init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train, or say whether the problem is infeasible, unbounded or non-convex.

        Parameters
        ----------
        X : matrix of shape (n, d)
            Dense or sparse.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        self
        """
        with unchanged_on_failure(self):
            fitted = self._fit_at(self.C, False, X, y, sample_weight)
            check_fit(*fitted, self.C, self._suspect(), takes_kernel=False)
        return self

    def _suspect(self) -> str | None:
        if self.constraints is None and self.penalty is None:
            return None
        advice = "the constraints or the penalty may leave it too little. Loosen them, or raise C."
        if not self.temperature_:
            advice += " Noisy labels can also cause this, which temperature='auto' cures."
        return advice

    def _spec(self, data: TrainingData, kernel: Kernel) -> ConstrainedSpec:
        check_choice("solver", self.solver, ("clarabel", "osqp"))
        functions = {name: getattr(self, name) for name in FUNCTIONS}
        for name, function in functions.items():
            if isinstance(function, NotSaved):
                raise ValueError(
                    f"This model was loaded from a file, which keeps no code, so its {name} "
                    f"callable was not saved. To refit, pass it again with set_params({name}=...), "
                    "or pass None to do without."
                )
            if function is not None and not callable(function):
                raise ValueError(
                    f"{name} must be None or a function of (coef, theta); got {function!r}."
                )
        return ConstrainedSpec(**vars(super()._spec(data, kernel)), **functions)
