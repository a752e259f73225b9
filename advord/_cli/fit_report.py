"""The report of ``advord fit``, as text."""

from advord._cli.model_report import certificate_line, columns_table, learnt_tables, target_line
from advord._cli.printing import Report, confusion_table, error_table, rows_line
from advord._utils.words import count, listing


def paragraphs(report: Report) -> list[str]:
    """The report as text."""
    is_constant = len(report["levels"]) - len(report["never_predicted"]) <= 1
    # A model that ranks rows or gives probabilities can use weights that change no label.
    has_other_output = "auc" in report or "ranked_probability_score" in report
    is_idle = bool(report["degenerate"]) and is_constant and not has_other_output
    saved = f"Saved the model to {report['out']}." if report["out"] else None
    parts = [
        f"{rows_line(report)}\n{target_line(report)}",
        columns_table(report["columns"]),
        f"{_model_line(report)}\n{certificate_line(report)}",
        error_table(_error_title(report), report["cv_error"], report),
        confusion_table("Confusion table of the held-out rows", report),
        *([] if is_idle else learnt_tables(report)),
        "\n".join(_shortcomings(report, is_idle)),
        saved or "The model was not saved. Pass --out MODEL to keep it.",
    ]
    return list(filter(None, parts))


def _model_line(report: Report) -> str:
    settings = ", ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in report["parameters"].items()
    )
    return f"Model: {report['model']}{', tuned' * report['tuned']} ({settings})"


def _error_title(report: Report) -> str:
    how = count(report["folds"], "fold")
    if report["groups"]:
        how += f", with each of {report['groups']:,} groups kept whole"
    elif report["weights_are_counts"]:
        how += " of the counted observations"
    if report["held_out_rows"] < report["rows"]:
        how += f", on {report['held_out_rows']:,} of the rows"
    nested = ", each with its own search" if report["tuned"] else ""
    return f"Cross-validated error ({report['metric']}; {how}{nested})"


def _shortcomings(report: Report, is_idle: bool) -> list[str]:
    lines = []
    if report["degenerate"]:
        lines.append("This model has learnt nothing. " * is_idle + report["degenerate"])
    elif report["cv_error"] >= report["baseline_error"]:
        lines.append("On held-out rows this model does no better than the baseline.")
    if unused := report["never_predicted"]:
        lines.append(f"Levels that it never predicts for a training row: {listing(unused, 20)}.")
    return lines
