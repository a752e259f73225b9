"""Open a path, standard input or a stream as bytes that can be read more than once."""

import codecs
import gzip
import io
import math
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TypeAlias

from charset_normalizer import from_bytes

from advord._tables.options import ReadOptions

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

_BLOCK_BYTES = 2**20
_WIDE_FORMS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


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
def open_bytes(source: Source) -> Iterator[IO[bytes]]:
    """The source's bytes, seekable and without gzip. Pipes go through a temporary file."""
    with ExitStack() as stack:
        stream: Any = source
        if source == "-":
            stream = getattr(sys.stdin, "buffer", sys.stdin)
        elif isinstance(source, str | os.PathLike):
            stream = stack.enter_context(open(source, "rb"))
        if isinstance(stream.read(0), str):
            stream = io.BytesIO(stream.read().encode())
        if not stream.seekable() or stream.tell():
            stream = _spooled(stream, stack)
        try:
            if peek(stream, 2) == b"\x1f\x8b":
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
                if peek(stream, 4) in (b"PK\x03\x04", b"PAR1"):  # these are read from the end
                    stream = _spooled(stream, stack)
            yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(
                f"{source_name(source)} is a truncated or damaged gzip file ({error})."
            ) from error


@contextmanager
def open_text(stream: IO[bytes], name: str, options: ReadOptions) -> Iterator[IO[str]]:
    """The stream as text, with its line ends as they are."""
    encoding = options.encoding or _encoding(stream)
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        yield text
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not {encoding.removesuffix('-sig')} text. If it is a table in another "
            f"encoding, name that with {options.flag('encoding')}."
        ) from error
    finally:
        text.detach()  # the stream may be the caller's, and must stay open


def _encoding(stream: IO[bytes]) -> str:
    """The form of Unicode that the bytes are valid in, and otherwise Windows-1252."""
    blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
    if (sample := bytearray(next(blocks, b""))).isascii():  # which says nothing about the rest
        sample += next((block for block in blocks if not block.isascii()), b"")
    while sample[-1:] >= b"\x80" and len(sample) < 3 * _BLOCK_BYTES and (rest := stream.read(4)):
        sample += rest  # of a character that the block cut
    stream.seek(0)
    # Given more candidates to rank by their looks, it misreads some short UTF-8 tables.
    forms = _WIDE_FORMS if 0 in sample[:4] else ["utf_8", "utf_16"]
    match = from_bytes(sample, cp_isolation=forms, threshold=math.inf).best()
    return "cp1252" if match is None else match.encoding


def _spooled(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy, _BLOCK_BYTES)
    copy.seek(0)
    return copy
