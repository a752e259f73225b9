"""Open a path, standard input or a stream as bytes that can be read more than once, or as text."""

import codecs
import gzip
import io
import math
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any, TypeAlias

from charset_normalizer import from_bytes

from advord._io.options import Provenance
from advord._utils.options import option

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

MAX_LINE = 10_000_000
MAX_CELLS = 50_000_000

# So that a small file cannot take long. A table of which 1% is filled stays within this.
_FREE_CELLS = 500_000
_CELLS_PER_BYTE = 20
_BLOCK_BYTES = 2**20
_WIDE_FORMS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


class RefusedError(ValueError):
    """A file is sound, as far as we know, and refused all the same."""


def require_few_cells(n_cells: int, n_bytes: int, name: str) -> None:
    """Refuse a table that is too large, in a format that does not store its empty cells."""
    if n_cells > min(MAX_CELLS, _FREE_CELLS + _CELLS_PER_BYTE * n_bytes):
        raise RefusedError(
            f"{name} is too large, or its cells lie too far apart. With the empty ones, the limit "
            f"is {MAX_CELLS:,} cells, and {_FREE_CELLS:,} more than {_CELLS_PER_BYTE} for each "
            "byte of the file."
        )


def source_name(source: Source) -> str:
    """What messages call the source."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the stream"))


def peek(stream: IO[bytes], n_bytes: int) -> bytes:
    """The first bytes, leaving the stream at its start."""
    stream.seek(0)
    head = stream.read(n_bytes)
    stream.seek(0)
    return head


@contextmanager
def open_bytes(source: Source) -> Iterator[tuple[IO[bytes], str | None]]:
    """The source's bytes, seekable and without gzip, and their encoding if the source was text.

    Pipes go through a temporary file.
    """
    with ExitStack() as stack:
        stream: Any = source
        encoding = None
        if source == "-":
            stream = getattr(sys.stdin, "buffer", sys.stdin)
        elif isinstance(source, str | os.PathLike):
            stream = stack.enter_context(open(source, "rb"))
        if isinstance(stream.read(0), str):
            stream = io.BytesIO(stream.read().encode())
            encoding = "utf-8"
        if not stream.seekable() or stream.tell():
            stream = _spooled(stream, stack)
        try:
            if peek(stream, 2) == b"\x1f\x8b":
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
                if peek(stream, 4) in (b"PK\x03\x04", b"PAR1"):  # these are read from the end
                    stream = _spooled(stream, stack)
            yield stream, encoding
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(
                f"{source_name(source)} is a truncated or damaged gzip file ({error})."
            ) from error


def find_encoding(stream: IO[bytes], saved: str | None) -> str:
    """The form of Unicode that the bytes are valid in, or else the model's, or Windows-1252."""
    sample = _telling_bytes(stream)
    stream.seek(0)
    # Given more candidates to rank by their looks, it misreads some short UTF-8 tables.
    forms = _WIDE_FORMS if 0 in sample[:4] else ["utf_8", "utf_16"]
    if (
        match := from_bytes(bytes(sample), cp_isolation=forms, threshold=math.inf).best()
    ) is not None:
        return match.encoding.replace("_", "-")
    return saved if saved and not saved.lower().startswith("utf") else "cp1252"


@contextmanager
def open_text(stream: IO[bytes], encoding: str, provenance: Provenance) -> Iterator[IO[str]]:
    """The stream as text, with its line ends as they are."""
    try:
        has_mark = codecs.lookup(encoding).name == "utf-8"
        text = io.TextIOWrapper(stream, "utf-8-sig" if has_mark else encoding, newline="")
    except LookupError:
        raise ValueError(f"There is no text encoding named {encoding!r}.") from None
    try:
        yield text
    except UnicodeError as error:
        raise ValueError(
            f"{provenance.name} is not {encoding} text. If it is a table in another encoding, name "
            f"that, as in {option('encoding', 'cp1251')}."
        ) from error
    finally:
        text.detach()  # the stream may be the caller's, and must stay open


def take_text(lines: Iterable[str], n_characters: int) -> list[str]:
    """The next lines, up to the one that brings them to this size."""
    taken = []
    for line in lines:
        taken.append(line)
        if (n_characters := n_characters - len(line)) <= 0:
            break
    return taken


def bounded_lines(text: IO[str], name: str) -> Iterator[str]:
    """The lines, of which none is read past the limit."""
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise RefusedError(
                f"{name}, line {number} is too long: the limit is {MAX_LINE:,} characters."
            )
        yield line


def _telling_bytes(stream: IO[bytes]) -> bytearray:
    """The first block and, since ASCII says nothing about the rest, the first that is not ASCII."""
    sample = bytearray(stream.read(_BLOCK_BYTES))
    line_bytes = 0
    block = bytes(sample)
    while block and block.isascii() and line_bytes <= 4 * MAX_LINE:
        block = stream.read(_BLOCK_BYTES)
        line_bytes = 0 if b"\n" in block or b"\r" in block else line_bytes + len(block)
        if not block.isascii():
            sample += block
    while sample[-1:] >= b"\x80" and len(sample) < 3 * _BLOCK_BYTES and (rest := stream.read(4)):
        sample += rest  # of a character that the block cut
    return sample


def _spooled(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy, _BLOCK_BYTES)
    copy.seek(0)
    return copy
