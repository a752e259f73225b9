"""How often OSQP, and Clarabel at a temperature, reach the reference optima.

Run as ``python -m benchmarks.convex_optima``. ADVORD_DATA names the data folder. The tests run only
the quicker of these problems.
"""

import time
from itertools import product

from benchmarks.harness import markdown_table
from tests.solvers.test_convex import HARD, SOFT, fit_reference


def main() -> None:
    lines = []
    for (solver, optima), features in product(
        [("osqp", HARD), ("clarabel", SOFT)], ["threshold", "multiclass"]
    ):
        rows, start = [row for row in optima if row["features"] == features], time.process_time()
        fits = [(fit_reference(row, solver), float(row["objective"])) for row in rows]
        lines.append(
            [
                f"{solver}, {'soft' if optima is SOFT else 'hard'}, {features}",
                f"{sum(model.converged_ for model, _ in fits)} of {len(rows)}",
                f"{max(abs(model.objective_ / optimum - 1) for model, optimum in fits):.1e}",
                f"{max(model.n_iter_ for model, _ in fits):,}",
                f"{time.process_time() - start:.1f}",
            ]
        )
    header = ["Problems", "Gap of 1e-6", "Largest error", "Most iterations", "Seconds"]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
