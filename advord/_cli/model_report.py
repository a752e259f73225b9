"""The parts of a report that describe a model, which ``fit`` and ``show`` share."""

from advord._cli.printing import Report, aligned
from advord._utils.words import listing, spell

_MOST_LINES = 40
_MOST_WEIGHT_COLUMNS = 12
_ZERO = 5e-5  # it would be printed as 0.0000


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
    # Where not all fit, show the columns that had more done to them than scaling.
    names = list(notes)
    if len(names) > _MOST_LINES:
        names.sort(
            key=lambda name: notes[name].startswith("number") and "filled" not in notes[name]
        )
    rows = [(name, notes[name]) for name in names[:_MOST_LINES]]
    return aligned(title, rows, n_left=2) + _more(len(names))


def certificate_line(report: Report) -> str:
    if report["duality_gap"] is None:
        proof = f"Gradient norm: {report['gradient_norm']:.1e}"
    else:
        proof = f"Duality gap: {report['duality_gap']:.1e}"
    return f"{proof} ({'converged' if report['converged'] else 'NOT converged'})"


def learnt_tables(report: Report) -> list[str]:
    """The weights or the importances, if the model has either."""
    if report["weights"] is not None:
        return [_weights_table(report)]
    if (shares := report.get("importances")) is None:
        return []
    names = sorted(filter(shares.get, shares), key=shares.get, reverse=True)
    rows = [[name, f"{shares[name]:.1%}"] for name in names[:_MOST_LINES]]
    title = "Importances: each column's share of what shuffling it changes in the probabilities"
    return [aligned(title, rows) + _more(len(names))]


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
