"""The container of a model file: a ZIP of one JSON document and the arrays that it points to."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from advord import __version__
from advord._storage.atomic import atomic_write
from advord._utils.memory import require_memory

FORMAT = "advord-model"
FORMAT_VERSION = 3
MAX_UNPACKED_BYTES = 2**31
MAX_DOCUMENT_BYTES = 2**26

_LONGEST_REASON = 400
_READABLE_BYTES = 2**20  # a longer document is not indented, since no person will read it
_DOCUMENT = "model.json"
_ARRAY = "$array"
_STORED_TYPES = {"f": "<f8", "i": "<i8"}
# An empty array takes no room in the file, but its other axis can size what a model allocates.
_LONGEST_EMPTY_AXIS = 2**24
_WORTH_DEFLATING = 2 / 3  # the share of non-zeros; other floats hardly shrink, and open slower


class DamagedError(ValueError):
    """The contents break the format. ``load`` adds the file's name to the reason."""

    def __init__(self, reason: str) -> None:
        # A reason may quote the file, and the file may hold anything.
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in reason[:_LONGEST_REASON])
        super().__init__(line)


def array_reference(array: Any, arrays: dict[str, Any]) -> dict[str, str]:
    """Add an array of float64 or int64 to ``arrays``, and give what stands for it in the JSON."""
    name = f"arrays/{len(arrays)}.npy"
    arrays[name] = array
    return {_ARRAY: name}


def write_archive(model: Any, arrays: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Store JSON values, and the arrays that they refer to."""
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"advord {__version__}",
        "model": model,
    }
    try:
        text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    except ValueError:
        raise ValueError(
            "This model's numbers overflowed, so it cannot be saved. Lower C, or standardise the "
            "columns."
        ) from None
    if len(text) < _READABLE_BYTES:
        text = json.dumps(document, indent=1).encode()
    array_bytes = sum(array.size * 8 + 128 for array in arrays.values())
    _require_within_limits("This model", len(text), len(text) + array_bytes)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            stored = array.astype(_STORED_TYPES[array.dtype.kind], copy=False)
            entry = zipfile.ZipInfo(name)
            if np.count_nonzero(array) < _WORTH_DEFLATING * array.size:
                entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as member:
                npy.write_array(member, stored, version=(1, 0), allow_pickle=False)


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, int]:
    """The JSON values with the arrays in their places, and the format's version."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        if file.read(4) != b"PK\x03\x04":
            reason = "is not an advord model file" if file.tell() else "is empty"
            raise ValueError(f"{name} {reason}.")
        try:
            with zipfile.ZipFile(file) as archive:
                document = _read_document(archive, name)
                model = with_arrays(document.get("model"), partial(_read_array, archive, set()))
                return model, document["format_version"]
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
            UnicodeError,
        ) as error:
            # RuntimeError covers passwords, unknown compression and bottomless nesting.
            raise DamagedError(f"it cannot be unpacked ({error})") from error


def _read_document(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    if _DOCUMENT not in archive.namelist():
        raise ValueError(f"{name} is not an advord model file.")
    members = archive.infolist()
    # zipfile stops at the declared size of a member, except with the other methods.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise DamagedError("its members must be stored or deflated")
    unpacked = sum(member.file_size for member in members)
    _require_within_limits(name, archive.getinfo(_DOCUMENT).file_size, unpacked)
    require_memory(2 * unpacked, f"Opening {name}", "Open it on a machine with more memory.")
    try:
        document = json.loads(
            _member(archive, _DOCUMENT), parse_float=_finite, parse_constant=_finite
        )
    except ValueError as error:
        raise DamagedError(f"{_DOCUMENT} is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is not an advord model file.")
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise DamagedError("format_version is not a positive integer")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{name} was written by a newer advord, in format version {version}, and advord "
            f"{__version__} reads up to version {FORMAT_VERSION}. Upgrade advord to open it."
        )
    return document


def _finite(text: str) -> float:
    """Python's parser takes NaN and 1e999, which JSON does not."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no finite number")
    return number


def _require_within_limits(name: str, document_bytes: int, unpacked_bytes: int) -> None:
    for what, size, limit in (
        ("unpacks to", unpacked_bytes, MAX_UNPACKED_BYTES),
        ("has a JSON part that unpacks to", document_bytes, MAX_DOCUMENT_BYTES),
    ):
        if size > limit:
            raise ValueError(
                f"{name} {what} {size / 2**20:,.0f} MiB, and the limit for a model file is "
                f"{limit / 2**20:,.0f} MiB."
            )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def with_arrays(plain: Any, fetch: Callable[[str], Any]) -> Any:
    """The JSON values, with ``fetch(name)`` in place of each reference to an array."""
    if isinstance(plain, list | tuple):
        return [with_arrays(item, fetch) for item in plain]
    if not isinstance(plain, dict):
        return plain
    if _ARRAY in plain:
        return fetch(plain[_ARRAY])
    return {key: with_arrays(item, fetch) for key, item in plain.items()}


def _read_array(archive: zipfile.ZipFile, used: set[str], name: Any) -> Any:
    # Each array serves once, or a small file could unpack to any size.
    if not isinstance(name, str) or name in used:
        raise DamagedError(f"the array {name!r} is named wrongly, or twice")
    used.add(name)
    try:
        return _array(_member(archive, name))
    except (KeyError, ValueError, TypeError, SyntaxError, TokenError) as error:
        raise DamagedError(f"the array {name!r} is missing or malformed") from error


def _array(data: bytes) -> Any:
    """Check the header against the data before NumPy allocates what the header asks for."""
    stream = io.BytesIO(data)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("not version 1.0 of the npy format")
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if dtype.str not in _STORED_TYPES.values() or 8 * math.prod(shape) != len(data) - stream.tell():
        raise ValueError("the wrong type or length")
    if 0 in shape and max(shape) > _LONGEST_EMPTY_AXIS:
        raise ValueError("the wrong shape")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False).astype(dtype.type, copy=False)
