"""Decide how a file writes its numbers: their units, and its one decimal mark."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from advord._io.block import Block
from advord._io.column import UNNAMED, Column
from advord._io.grid import SAMPLE_ROWS
from advord._io.numbers import (
    ambiguous_positions,
    has_numbers,
    is_symbol,
    mark_of,
    parse_number,
    shown_mark,
)
from advord._utils.options import option
from advord._utils.words import normalise, quote, spell


class _Cell(NamedTuple):
    """A cell that a message can point to."""

    column: str
    location: str
    text: str


def with_notation(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks of one file, each with the units and the decimal mark in its dialect.

    A cell such as 1.234 takes the mark that the file shows, and failing that the presumed one. When
    a model is applied, a row must read the same whatever rows come with it. So a row that would
    take the presumed mark on its own is refused if other rows show the opposite one.
    """
    shown: dict[str, _Cell] = {}
    doubts: dict[str, _Cell] = {}  # by the mark that is in the cell
    units: dict[str, str] = {}
    waiting: list[Block] = []
    for block in blocks:
        options = block.provenance.options
        used, unused = _columns(block)
        units |= {name: unit for name in used if name not in units and (unit := _unit(block, name))}
        provenance = block.provenance.with_dialect(units=tuple(units.items()), na=options.na)
        waiting.append(block := replace(block, provenance=provenance))
        if (decimal := options.decimal) is None:
            shown = _marks_shown(block, used) | shown
            if len(shown) > 1:
                raise ValueError(_two_marks(block, shown))
            if not shown and len(elsewhere := _marks_shown(block, unused)) == 1:
                shown = elsewhere
            doubts = _doubts(block, used, shown) | doubts
            marks = {*(shown or (_presumed(block, mark) for mark in doubts))}
            for mark, cell in doubts.items():
                if _is_contradicted(block, mark, shown):
                    raise ValueError(_ambiguous(block, cell, shown))
            if None in marks:  # a later block may show it
                continue
            decimal = next(iter(marks), None)
        provenance = provenance.with_dialect(decimal=decimal)
        yield from (replace(held, provenance=provenance) for held in waiting)
        waiting.clear()
    for block in waiting:
        cell = next(cell for mark, cell in doubts.items() if not _presumed(block, mark))
        raise ValueError(_ambiguous(block, cell, shown))


def _columns(block: Block) -> tuple[list[str], list[str]]:
    """The columns that may be read as numbers, and those that can only show the decimal mark."""
    options = block.provenance.options
    if block.sparse is not None:
        return [], []
    if options.numbers is not None:
        coded = [name for name, known in options.categories.items() if has_numbers(known)]
        return [name for name in map(block.find, (*options.numbers, *coded)) if name], []
    ignored = block.require(options.ignore, f" for {option('ignore')}")
    as_text = {*block.categorical, *block.provenance.declared, *map(block.find, options.text)}
    names = [name for name in block.columns if name not in as_text]
    unused = {name for name in names if name in ignored or name.startswith(UNNAMED)}
    return [name for name in names if name not in unused], [n for n in names if n in unused]


def _is_read_as_numbers(block: Block, name: str) -> bool:
    return block.provenance.options.numbers is not None or block.column(name).holds_numbers()


def _unit(block: Block, name: str) -> str | None:
    """The column's unit in the training file, or the one that its numbers share."""
    column = block.column(name)
    saved = block.provenance.options.saved
    for trained, unit in saved.units if saved else ():
        if normalise(trained) == normalise(name):
            if unit == "%" and block.provenance.dialect.sheet is not None:
                _require_text(column)
            return unit
    if saved:  # a unit that training lacked is rare, and not worth parsing every cell for
        column = replace(column, cells=column.cells[:SAMPLE_ROWS])
    by_unit = column.units()
    if not by_unit:
        return None
    unit = max(by_unit, key=lambda unit: len(by_unit[unit]))
    n_amounts = len(by_unit.pop(unit))
    is_asked = not saved and block.provenance.options.kinds.get(normalise(name)) == "numeric"
    if not (is_symbol(unit) or is_asked or (not saved and column.are_many(n_amounts))):
        return None
    if any(is_symbol(other) or not is_symbol(unit) for other in by_unit):
        return None
    bare = column.bare_numbers()
    if not is_symbol(unit) and n_amounts < len(bare):  # codes such as 12A among plain numbers
        return None
    if unit == "%" and ((bare > 0) & (bare <= 1)).any():  # 0.5 may mean 50%
        return None
    with_unit = block.provenance.with_dialect(units=((name, unit),))
    if not replace(column, provenance=with_unit).holds_numbers():
        return None
    if saved:
        warnings.warn(
            f"Column {quote(name)} has the unit {unit!r}, which the training rows did not. Its "
            "numbers are used as they are written.",
            stacklevel=2,
        )
    return unit


def _require_text(column: Column) -> None:
    if any(not isinstance(cell, str) and cell != 0 for cell in column.cells):
        raise ValueError(
            f"{column.provenance.name}, column {quote(column.name)}: the model learnt 8% as 8, and "
            "a workbook may hold it as 0.08. Save the sheet as CSV."
        )


def _marks_shown(block: Block, names: list[str]) -> dict[str, _Cell]:
    shown: dict[str, _Cell] = {}
    for name in names:
        found = shown_mark(block.column(name).amounts())
        if found and found[0] not in shown and _is_read_as_numbers(block, name):
            shown[found[0]] = _cell(block, name, found[1])
    return shown


def _doubts(block: Block, names: list[str], shown: dict[str, _Cell]) -> dict[str, _Cell]:
    """For each mark, a cell that is ambiguous by it in a row that shows none, if that matters."""
    marks = [mark for mark in ".," if not shown or _is_contradicted(block, mark, shown)]
    columns = {name: block.column(name).amounts() for name in names} if marks else {}
    doubts: dict[str, _Cell] = {}
    for mark in marks:
        for name, cells in columns.items():
            in_doubt = (
                position
                for position in ambiguous_positions(cells, mark)
                if not (shown and any(mark_of(other[position]) for other in columns.values()))
            )
            position = next(in_doubt, None)
            if position is not None and _is_read_as_numbers(block, name):
                doubts[mark] = _cell(block, name, position)
                break
    return doubts


def _presumed(block: Block, mark: str) -> str | None:
    """The decimal mark of a file that shows none, given a cell that is ambiguous by ``mark``."""
    saved = block.provenance.options.fallback
    delimiter = block.provenance.dialect.delimiter
    is_alike = delimiter == saved.delimiter or len(block.columns) == 1
    if saved.decimal and (is_alike or (saved.decimal, delimiter) == (",", ";")):
        return saved.decimal
    return "." if mark == "." and delimiter != ";" and saved.decimal != "," else None


def _is_contradicted(block: Block, mark: str, shown: dict[str, _Cell]) -> bool:
    is_applied = block.provenance.options.saved is not None
    return is_applied and bool(shown) and _presumed(block, mark) not in (None, *shown)


def _cell(block: Block, name: str, position: int) -> _Cell:
    column = block.column(name)
    return _Cell(name, column.locate(position), column.amounts()[position])


def _ambiguous(block: Block, cell: _Cell, shown: dict[str, _Cell]) -> str:
    readings = [
        f"{option('decimal', mark)} for {spell(parse_number(cell.text, mark))}" for mark in ".,"
    ]
    reason = "the file does not show its decimal mark"
    for other in shown.values():
        reason = f"{quote(other.text)} shows another decimal mark than the model expects"
    return (
        f"{cell.location}: {quote(cell.text)} is ambiguous, because {reason}. "
        f"Pass {' or '.join(readings)}."
    )


def _two_marks(block: Block, shown: dict[str, _Cell]) -> str:
    options = block.provenance.options
    usual, odd = (
        shown[mark] for mark in (",." if block.provenance.dialect.delimiter == ";" else ".,")
    )
    advice = f", or pass {option('categorical', [odd.column])} if the column holds codes or lists"
    return (
        f"{odd.location}: {quote(odd.text)} has another decimal mark than {quote(usual.text)} in "
        f"column {quote(usual.column)}. Write all numbers with one mark"
        f"{'' if options.saved else advice}."
    )
