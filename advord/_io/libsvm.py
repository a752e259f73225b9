"""LIBSVM text: a label, then ``index:value`` for each feature that is not zero."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from advord._io.block import Block
from advord._io.options import Provenance
from advord._io.sources import take_text
from advord._utils.typing import Ints, Matrix
from advord._utils.words import count, quote

LABEL = "label"

_LINE = re.compile(
    r"[+-]?[\d.]+(?:e[+-]?\d+|(?:,\d+)*+)(?:\s+qid:\d+)?((?:\s+\d+:[^\s:,;]+)*+)", re.IGNORECASE
)
_BYTES_PER_CELL = 8


def is_libsvm(head: list[str]) -> bool:
    """Whether the lines open with a label and pairs."""
    for line in filter(None, map(_content, head)):
        if (match := _LINE.fullmatch(line)) is None or match[1]:
            return match is not None
    return False


def libsvm_blocks(
    lines: Iterator[str], provenance: Provenance, block_cells: int
) -> Iterator[Block]:
    """Blocks whose sparse column ``i`` is the file's index ``i``."""
    n_read = 0
    while batch := take_text(lines, block_cells * _BYTES_PER_CELL):
        numbered = enumerate(map(_content, batch), n_read + 1)
        rows = {number: line for number, line in numbered if line}
        n_read += len(batch)
        if rows:
            features, labels = _parse_rows(rows, provenance.name)
            yield Block(provenance, np.array(list(rows)), {LABEL: labels}, features)


def libsvm_columns(
    blocks: Iterable[Block], names: list[str], by_position: list[str] | None, needs_text: bool
) -> Iterator[tuple[Block, Matrix | None]]:
    """Each block, and if it is of a LIBSVM file, the sparse columns that stand for ``names``."""
    indices = None
    first = 0
    for block in blocks:
        if block.sparse is None:
            yield block, None
            continue
        source = block.provenance.name
        has_zero = bool((block.sparse.indices == 0).any())
        if needs_text:
            raise ValueError(
                f"{source} is LIBSVM text, which cannot hold this model's text columns."
            )
        if indices is None:
            first = 0 if has_zero else 1
            by_name = {name: index for index, name in enumerate(by_position or (), first)}
            indices = np.array([by_name[name] if by_name else int(name) for name in names])
        last = first + len(by_position or ()) - 1
        if by_position and (block.sparse.shape[1] - 1 > last or (has_zero and first)):
            raise ValueError(
                f"{source} has LIBSVM indices outside {first} to {last}, which stand for the "
                f"model's {count(len(by_position), 'column')} in order."
            )
        yield block, pick_indices(block.sparse, indices)


def pick_indices(matrix: Matrix, indices: Ints) -> Matrix:
    """Those columns of a CSR matrix, at a cost that does not grow with its width."""
    entries = matrix.tocoo()
    order = np.argsort(indices)
    columns = order[np.searchsorted(indices, entries.col, sorter=order).clip(max=len(order) - 1)]
    kept = indices[columns] == entries.col
    return type(matrix)(
        (entries.data[kept], (entries.row[kept], columns[kept])), (matrix.shape[0], len(indices))
    )


def _parse_rows(rows: dict[int, str], name: str) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file

    try:
        data = io.BytesIO("\n".join(rows.values()).encode())
        features, labels = load_svmlight_file(data, zero_based=True)
        if np.isinf(features.data).any():
            raise ValueError("a value is infinite")
    except (ValueError, OverflowError) as error:
        if len(rows) == 1:
            ((number, line),) = rows.items()
            cause = "a row takes one label, not several" if "," in line.split()[0] else error
            raise ValueError(
                f"{name}, row {number} is not valid LIBSVM text ({cause}): {quote(line)}."
            ) from None
        # The parser does not say where it failed, so halve the rows until one is left.
        items = list(rows.items())
        _parse_rows(dict(items[: len(items) // 2]), name)
        _parse_rows(dict(items[len(items) // 2 :]), name)
        raise
    return features, labels


def _content(line: str) -> str:
    return line.partition("#")[0].strip()
