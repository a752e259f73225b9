"""Consecutive rows of a file, whose columns are found by name."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from advord._io.column import UNNAMED, Column
from advord._io.numbers import Cells
from advord._io.options import Provenance
from advord._utils.options import option
from advord._utils.typing import Ints, Matrix
from advord._utils.words import listing, nearest, normalise, quote


@dataclass
class Block:
    """Columns by name, and each row's number as a spreadsheet would show it.

    A LIBSVM file has its labels in ``columns``, and its features in ``sparse`` by their index.
    """

    provenance: Provenance
    rows: Ints
    columns: dict[str, Cells]
    sparse: Matrix = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Any) -> "Block":
        """Some of the rows."""
        columns = {name: cells[positions] for name, cells in self.columns.items()}
        sparse = None if self.sparse is None else self.sparse[positions]
        return replace(self, rows=self.rows[positions], columns=columns, sparse=sparse)

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column's name."""
        if name in self.columns or (key := normalise(name)) in self._names_by_key:
            return name if name in self.columns else self._names_by_key[key]
        if len(self.provenance.dialect.header_rows or ()) < 2 or self.provenance.options.saved:
            return None
        # Either end of a name that was joined from several rows will do, if no other has it.
        ends = [
            spelling
            for other, spelling in self._names_by_key.items()
            if other.startswith(f"{key} ") or other.endswith(f" {key}")
        ]
        return ends[0] if len(ends) == 1 else None

    def require(self, names: Sequence[str], purpose: str) -> list[str]:
        """The file's spellings of ``names``, or an error that names those it lacks.

        Names that a list on the command line cut at their commas are put together again.
        """
        found = [self.find(name) for name in names]
        if None in found and (whole := self._rejoined(names)) != list(names):
            return self.require(whole, purpose)
        if missing := [name for name, match in zip(names, found, strict=True) if match is None]:
            raise ValueError(
                f"{self.provenance.name} has no column{'s' * (len(missing) > 1)} {listing(missing)}"
                f"{purpose}. {self._hint(missing[0], self.columns.keys() - set(found))}"
            )
        return [match for match in found if match is not None]

    def column(self, name: str) -> Column:
        """The column of this name, as the file spells it."""
        cells = self.columns[name]
        return Column(self.provenance, name, self.rows, cells, name in self.categorical)

    def frame(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns, cleaned and typed, under the names given and indexed by row number.

        Numbers are float64 or int64, or objects if words stand among them. Declared categories are
        Categorical, typed dates and durations stay so, and other text is strings.
        """
        names = list(names)
        is_later = self.provenance.options.numbers is not None
        found = self.require(names, ", which the model needs" if is_later else "")
        index = pd.Index(self.rows)
        columns = {}
        for name, spelling in zip(names, found, strict=True):
            values = self.column(spelling).typed()
            columns[name] = pd.Series(values, index, dtype=values.dtype, copy=False)
        frame = pd.DataFrame(columns, index, copy=False)
        frame.attrs["source"] = self.provenance.name
        return frame

    def feature_names(
        self, target: str | None, set_aside: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """The other columns that have a name, and why each of the rest is left out."""
        names = []
        left_out = dict(set_aside)
        for name in self.columns:
            if name == target or name in left_out:
                continue
            if not name.startswith(UNNAMED):
                names.append(name)
            elif not self.column(name).is_empty():
                left_out[name] = "has no name"
        return names, left_out

    @cached_property
    def categorical(self) -> set[str]:
        """The columns that the user says are categories, whatever they hold."""
        options = self.provenance.options
        if self.sparse is not None:
            return set()
        return set(self.require(options.categorical, f" for {option('categorical')}"))

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {normalise(name): name for name in self.columns}

    def _rejoined(self, names: Sequence[str]) -> list[str]:
        def bare(name: str) -> str:
            return re.sub(r'[\s"]', "", normalise(name))

        text = f",{','.join(map(bare, names))},"
        whole = list(names)
        for name in sorted(self.columns, key=len, reverse=True):
            if re.search('[,"]', name) and f",{bare(name)}," in text:
                n_parts = name.count(",") + 1
                for start in range(len(whole)):
                    if bare(",".join(whole[start : start + n_parts])) == bare(name):
                        whole[start : start + n_parts] = [name]
        return whole

    def _hint(self, name: str, others: Collection[str]) -> str:
        dialect = self.provenance.dialect
        names = list(self.columns)
        if dialect.delimiter and len(names) == 1 and normalise(name) in normalise(names[0]).split():
            return f"If spaces separate its cells, pass {option('delimiter', 'space')}."
        if guess := nearest(name, others):
            return f"Did you mean {quote(guess)}?"
        hint = f"Its columns are {listing(names, 20)}."
        if name.isdecimal() and dialect.header_rows:
            hint += f" If it has no header, pass {option('header_row', 0)}."
        return hint
