"""The way from a table to the automatic model, which does its own encoding."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from advord._ensemble.columns import warn_of_unseen
from advord._ensemble.model import AutoModel
from advord._io.block import Block
from advord._io.options import ReadOptions
from advord._io.preprocessing import libsvm_columns
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats


@dataclass(frozen=True, eq=False)
class RawColumns:
    """Stands where other models have a ``Preprocessing``."""

    model: AutoModel
    by_position: list[str] | None  # as in Selection

    @property
    def names(self) -> list[str]:
        return self.model.names

    def read_options(self, options: ReadOptions) -> ReadOptions:
        return self.model.read_options(options)

    def renamed(self, names: Mapping[str, str]) -> "RawColumns":
        columns = tuple(replace(one, name=names[one.name]) for one in self.model.columns)
        return RawColumns(replace(self.model, columns=columns), list(names.values()))

    def encode(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Floats]]:
        unseen: Counter[tuple[str, str]] = Counter()
        for block, named in self._with_columns(blocks):
            yield block, self.model.read_block(named, unseen)
        warn_of_unseen(unseen)

    def estimator_inputs(self, blocks: Iterable[Block]) -> Iterator[pd.DataFrame]:
        """One data frame of the columns that the model uses, with their numbers parsed."""
        frames, used = [], self.model.used_columns
        for _, block in self._with_columns(blocks):
            found = block.require([one.name for one in used], ", which the model needs")
            columns = {
                one.name: block.numbers(name)
                if one.kind == "number"
                else block.columns[name].tolist()
                for one, name in zip(used, found, strict=True)
            }
            frames.append(pd.DataFrame(columns))
        yield pd.concat(frames, ignore_index=True)

    def _with_columns(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Block]]:
        """Each block, and the same with a LIBSVM file's features as columns."""
        names = [column.name for column in self.model.used_columns]
        has_text = any(column.kind != "number" for column in self.model.used_columns)
        for block, matrix in libsvm_columns(blocks, names, self.by_position, has_text):
            if matrix is None:
                yield block, block
                continue
            for rows in row_blocks(len(block), len(names)):
                columns = dict(zip(names, matrix[rows].toarray().T, strict=True))
                yield (part := block.take(rows)), Block(block.provenance, part.rows, columns)
