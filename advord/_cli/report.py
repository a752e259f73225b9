"""Print a command's report, as JSON or as paragraphs of text."""

import json
from collections.abc import Callable, Iterable, Sequence
from textwrap import indent

from advord._utils.answers import Report
from advord._utils.words import count, listing, printable, quote, spell

_MOST_LINES = 40
_MOST_WEIGHT_COLUMNS = 12
_WIDEST_CONFUSION = 21
_ZERO = 5e-5  # it would be printed as 0.0000
# Known subjects get figures of their own if an error differs from new subjects' by this share.
_LEAST_DIFFERENCE = 0.02


def print_report(report: Report, as_text: Callable[[Report], list[str]], as_json: bool) -> None:
    """One JSON object, or the paragraphs that ``as_text`` makes of it."""
    if as_json:  # JSON has no infinity or NaN, so a number that overflowed becomes null
        print(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None)))
    else:
        print(printable("\n\n".join(as_text(report))))


def aligned(title: str, rows: Iterable[Sequence[str]], *, n_left: int = 1) -> str:
    """An indented table under a title, if there is one."""
    from tabulate import tabulate  # slow to import, and a prediction prints no table

    rows = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    sides = ["left"] * min(n_left, max(map(len, rows), default=0))
    table = tabulate(rows, (), "plain", stralign="right", colalign=sides, disable_numparse=True)
    return f"{title}\n{indent(table, '  ')}".lstrip("\n")


def fit_paragraphs(report: Report) -> list[str]:
    """The report of ``advord fit``."""
    is_constant = len(report["levels"]) - len(report["never_predicted"]) <= 1
    # A model that ranks rows or gives probabilities can use weights that change no label.
    has_other_output = "auc" in report or "ranked_probability_score" in report
    is_idle = bool(report["degenerate"]) and is_constant and not has_other_output
    saved = f"Saved the model to {report['out']}." if report["out"] else None
    parts = [
        "\n".join([rows_line(report), *_repeats_lines(report), target_line(report)]),
        columns_table(report["columns"]),
        f"{_model_line(report)}\n{certificate_line(report)}",
        error_table(_error_title(report), report["cv_error"], report),
        _known_subjects(report),
        confusion_table("Confusion table of the held-out rows", report),
        *([] if is_idle else learnt_tables(report)),
        "\n".join(_shortcomings(report, is_idle)),
        saved or "The model was not saved. Pass --out MODEL to keep it.",
    ]
    return list(filter(None, parts))


def _repeats_lines(report: Report) -> list[str]:
    lines = []
    if report["copies"]:
        copies = count(report["copies"], "row repeats", "rows repeat")
        lines.append(f"{copies} another. No row is tested on its own copy.")
    if report["subject"] is not None:
        lines.append(
            f"The column {quote(report['subject'])} names a repeating subject, whose rows stay in "
            "one fold."
        )
    return lines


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
    elif report["observations"]:
        how += " of the counted observations"
    if report["held_out_rows"] < report["rows"]:
        how += f", on {report['held_out_rows']:,} of the rows"
    if report["tuned"] and report["model"] != "auto":
        how += ", each with its own search"
    whose = " for new subjects" * (report["subject"] is not None)
    return f"Cross-validated error{whose} ({report['metric']}; {how})"


def _known_subjects(report: Report) -> str:
    known = report["known_subjects"]
    if known is None:
        return ""
    if abs(known["error"] - report["cv_error"]) <= _LEAST_DIFFERENCE * report["cv_error"]:
        return "For new rows of known subjects the error is about the same."
    return error_table(
        "Cross-validated error for new rows of known subjects", known["error"], known
    )


def _shortcomings(report: Report, is_idle: bool) -> list[str]:
    lines = []
    if report["degenerate"]:
        lines.append("This model has learnt nothing. " * is_idle + report["degenerate"])
    elif report["cv_error"] >= report["baseline_error"]:
        lines.append("On held-out rows this model does no better than the baseline.")
    if unused := report["never_predicted"]:
        lines.append(f"Levels that it never predicts for a training row: {listing(unused, 20)}.")
    return lines


def rows_line(report: Report) -> str:
    """How many rows were used, and how many were not."""
    used = f"{count(report['rows'], 'row')} used"
    if report["observations"] is not None:
        used += f", which count {report['observations']:,} observations"
    if report["total_weight"] is not None:
        used += f", with a total weight of {_amount(report['total_weight'])}"
    return f"{used}; {report['rows_without_label']:,} left out for having no label."


def error_table(title: str, error: float, report: Report) -> str:
    """The model's error beside that of the baseline."""
    constant = report["baseline_prediction"]
    baseline = "a constant score" if "auc" in report else f"always {spell(constant)}"
    rows = [
        ["this model", f"{error:.4f}"],
        [f"baseline: {baseline}", f"{report['baseline_error']:.4f}"],
    ]
    lines = [aligned(title, rows)]
    if "auc" in report:
        lines.append(f"AUC: {report['auc']:.4f}")
    if "kappa" in report:
        lines.append(f"Quadratic weighted kappa: {report['kappa']:.4f}")
    if "ranked_probability_score" in report:
        rows = [
            ["this model", f"{report['ranked_probability_score']:.4f}"],
            [
                "baseline: the levels' frequencies",
                f"{report['baseline_ranked_probability_score']:.4f}",
            ],
        ]
        lines.append(aligned("Ranked probability score (lower is better)", rows))
    if interval := report.get("interval"):
        lines.append(
            f"Coverage of the {interval['nominal']:.0%} intervals: {interval['coverage']:.1%}, "
            f"with {interval['mean_levels']:.2f} levels in each on average"
        )
    return "\n".join(lines)


def confusion_table(title: str, report: Report) -> str:
    """Rows are labels and columns are predictions."""
    if len(report["predictions"]) > _WIDEST_CONFUSION:
        return f"{title}: too wide to print. --json gives it."
    rows = [["label \\ predicted", *map(spell, report["predictions"])]]
    for level, counts in zip(report["levels"], report["confusion"], strict=True):
        rows.append([spell(level), *map(_amount, counts)])
    if report["accuracy"] is not None:  # which needs an action that is a level
        title += f", {report['accuracy']:.1%} exactly right"
    return aligned(title, rows)


def _amount(weight: float) -> str:
    return f"{weight:.0f}" if weight >= 1000 else f"{weight:.4g}"


def target_line(report: Report) -> str:
    levels = [spell(level) for level in report["levels"]]
    shown = levels if len(levels) <= _MOST_LINES else [*levels[:3], "...", *levels[-3:]]
    subject = "Levels" if report["target"] is None else f"Target {report['target']!r}"
    line = f"{subject}: {' < '.join(shown)}"
    if report["bin_edges"] is not None:
        edges = ", ".join(f"{edge:g}" for edge in report["bin_edges"])
        line += f", cut at {edges} (a value on a cut goes to the lower level)"
    return line


def columns_table(notes: dict[str, str], title: str = "Columns") -> str:
    # Where not all fit, show the columns that are more than plain numbers.
    names = list(notes)
    if len(names) > _MOST_LINES:
        names.sort(key=lambda name: notes[name] == "number")
    rows = [(name, notes[name]) for name in names[:_MOST_LINES]]
    return aligned(title, rows, n_left=2) + _more(len(names))


def certificate_line(report: Report) -> str:
    if report["duality_gap"] is None:
        proof = f"Gradient norm: {report['gradient_norm']:.1e}"
    else:
        proof = f"Duality gap: {report['duality_gap']:.1e}"
    return f"{proof} ({'converged' if report['converged'] else 'NOT converged'})"


def learnt_tables(report: Report) -> list[str]:
    """The weights or the importances, if the model has either, and the telling words."""
    tables = []
    if report["weights"] is not None:
        tables.append(_weights_table(report))
    if report["importances"] is not None:
        tables.append(_importances_table(report["importances"], report["unclear"]))
    for name, words in (report["words"] or {}).items():
        rows = [
            (f"toward {spell(report['levels'][end])}", ", ".join(words[side]))
            for side, end in (("lower", 0), ("higher", -1))
        ]
        tables.append(aligned(f"The most telling words of {quote(name)}", rows, n_left=2))
    return tables


def _importances_table(shares: dict[str, float], unclear: list[str]) -> str:
    names = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
    if not names:
        return "Importances: no column changes the probabilities."
    rows = [
        [name, f"{shares[name]:.1%}", "no clear gain in the score" * (name in unclear)]
        for name in names[:_MOST_LINES]
    ]
    title = "Importances: each column's share of what shuffling it changes in the probabilities"
    return aligned(title, rows) + _more(len(names))


def _weights_table(report: Report) -> str:
    weights = {name: w if isinstance(w, list) else [w] for name, w in report["weights"].items()}
    sizes = {name: max(map(abs, row)) for name, row in weights.items()}
    names = sorted((name for name in sizes if sizes[name] >= _ZERO), key=lambda name: -sizes[name])
    if not names:
        return "Weights: all are zero to four decimals. --json gives them."
    if (width := len(weights[names[0]])) > _MOST_WEIGHT_COLUMNS:
        return "Weights: too wide to print. --json gives them."
    rows = [[name, *(f"{w:+.4f}" for w in weights[name])] for name in names[:_MOST_LINES]]
    title = "Weights of the encoded columns, largest first"
    if width == 1:
        title += f"; a positive one points toward {spell(report['levels'][-1])}"
    else:
        rows.insert(0, ["for level", *map(spell, report["levels"])])
    zeros = [name for name in sizes if sizes[name] < _ZERO]
    last = f"\n  Zero to four decimals: {listing(zeros)}" if zeros else ""
    return aligned(title, rows) + _more(len(names)) + last


def _more(n_lines: int) -> str:
    n_more = n_lines - _MOST_LINES
    return f"\n  and {n_more:,} more, which --json lists" if n_more > 0 else ""
