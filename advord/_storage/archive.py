"""The container of a model file: a ZIP of one JSON document and the arrays that it points to."""

import io
import json
import math
import os
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from advord import __version__
from advord._storage.atomic import atomic_write
from advord._utils.memory import require_memory

FORMAT = "advord-model"
FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2**31
MAX_DOCUMENT_BYTES = 2**26

_LONGEST_REASON = 400
_DOCUMENT = "model.json"
_ARRAY = "$array"
_STORED_TYPES = {"f": "<f8", "i": "<i8", "u": "<i8"}


class DamagedError(ValueError):
    """The contents break the format. ``load`` adds the file's name to the reason."""

    def __init__(self, reason: str) -> None:
        # A reason may quote the file, and the file may hold anything.
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in reason[:_LONGEST_REASON])
        super().__init__(line)


def write_archive(model: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Store nested dicts and lists whose leaves are JSON values and arrays of numbers."""
    arrays: dict[str, Any] = {}
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"advord {__version__}",
        "model": _take_arrays(model, "model", arrays),
    }
    try:
        text = json.dumps(document, indent=1, allow_nan=False).encode()
    except ValueError:
        raise ValueError(
            "This model's numbers overflowed, so it cannot be saved. Lower C, or standardise the "
            "columns."
        ) from None
    array_bytes = sum(array.size * 8 + 128 for array in arrays.values())
    _require_within_limits("This model", len(text), len(text) + array_bytes)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            stored = array.astype(_STORED_TYPES[array.dtype.kind], copy=False)
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                npy.write_array(member, stored, version=(1, 0), allow_pickle=False)


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, int]:
    """What ``write_archive`` was given, and the format's version."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        if file.read(4) != b"PK\x03\x04":
            reason = "is not an advord model file" if file.tell() else "is empty"
            raise ValueError(f"{name} {reason}.")
        try:
            with zipfile.ZipFile(file) as archive:
                document = _read_document(archive, name)
                model = _put_arrays(document.get("model"), archive, set())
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
        document = json.loads(_member(archive, _DOCUMENT))
    except ValueError as error:
        raise DamagedError(f"{_DOCUMENT} is not JSON") from error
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


def _take_arrays(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[f"{place}.npy"] = value
        return {_ARRAY: f"{place}.npy"}
    if isinstance(value, dict):
        return {key: _take_arrays(item, f"{place}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list):
        return [_take_arrays(item, f"{place}/{i}", arrays) for i, item in enumerate(value)]
    return value


def _put_arrays(value: Any, archive: zipfile.ZipFile, used: set[str]) -> Any:
    if isinstance(value, list):
        return [_put_arrays(item, archive, used) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY not in value:
        return {key: _put_arrays(item, archive, used) for key, item in value.items()}
    # Each array serves once, or a small file could unpack to any size.
    if not isinstance(name := value[_ARRAY], str) or name in used:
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
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False).astype(dtype.type, copy=False)
