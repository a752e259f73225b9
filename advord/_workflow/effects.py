"""From a file to the effects of its columns."""

from dataclasses import replace
from typing import Any

import pandas as pd
from msgspec import structs

from advord._columns.kinds import Categorical, Column, LeftOut
from advord._inspection.effects import Refit
from advord._ordinal.losses import Absolute, Soft
from advord._storage.atomic import save_figure
from advord._training.subjects import find_subject
from advord._utils.answers import Report
from advord._workflow.labelled import FitOptions, read_labelled

_COVERAGE = 0.95


def table_effects(source: Any, options: FitOptions, by_level: bool) -> tuple[Report, pd.DataFrame]:
    """Under the default linear model. A column that names a repeating subject gives the groups."""
    data = read_labelled(source, options)
    values = data.values
    groups = None if data.subject else data.groups  # an ignored column gives no clusters
    subject = find_subject(values, data.ranks) if groups is None else None
    if subject is not None:
        groups = subject.groups
        columns = tuple(
            LeftOut(one.name, reason="the rows' groups") if _names(one, subject.name) else one
            for one in values.schema.columns
        )
        values = replace(values, schema=structs.replace(values.schema, columns=columns))
    levels = data.target.levels
    game = Soft(Absolute(len(levels)), 1.0)
    refit = Refit(values, levels, data.ranks, data.weights, groups, game, one_score=True)
    effects = refit.table(by_level, _COVERAGE)
    reasons = {name: why.removeprefix("is ") for name, why in values.schema.left_out.items()}
    report = {
        "target": data.target.name,
        "levels": levels.tolist(),
        "rows": len(values),
        "rows_without_label": data.n_unlabelled,
        "weights": options.weights,
        "groups": None if groups is None else len(set(groups.tolist())),
        "subject": subject and subject.name,
        "left_out": data.set_aside | reasons,
        "coverage": _COVERAGE,
        "effects": effects.to_dict("records"),
    }
    return report, effects


def _names(column: Column, subject: str) -> bool:
    """A number that tells the subjects apart may measure them too, so it keeps its slope."""
    return column.name == subject and isinstance(column, Categorical)


def write_forest(path: str, effects: pd.DataFrame, target: str) -> None:
    from matplotlib.figure import Figure  # not pyplot, which would look for a display

    from advord.plots._effects import forest, forest_size
    from advord.plots._style import label_text

    figure = Figure(figsize=forest_size(len(effects) + 1), layout="constrained")
    forest(effects, ax=figure.add_subplot()).set_title(f"Effects on {label_text(target, 60)}")
    save_figure(figure, path, "effects")
