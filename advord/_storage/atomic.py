"""Write a file whole or not at all."""

import errno
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

# In a picture's metadata, so that the command may replace that picture later.
FIGURE_MARK = "Drawn by advord {}"

_ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGINT")


def require_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, and not after the work is done, if ``path`` cannot be written."""
    target = Path(path)
    if target.is_dir():
        code = errno.EISDIR
    elif not target.parent.is_dir():
        code = errno.ENOENT
    elif not os.access(target if target.exists() else target.parent, os.W_OK):
        code = errno.EACCES
    else:
        return
    raise OSError(code, os.strerror(code), os.fspath(path))


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of ``path`` once the block has ended without an error."""
    require_writable(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        with open(path, "wb") as device, held_back(device) as file:
            yield file
        return
    target = Path(path).resolve()  # through a link, not over it
    draft = target.with_name(f".advord-{secrets.token_hex(6)}.tmp")
    try:
        with _removed_if_killed(draft), open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()  # Windows cannot rename an open file
            os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, os.fspath(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def held_back(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A temporary file that is copied to ``stream`` once the block has ended without an error."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)
        stream.flush()


def save_figure(figure: Any, path: str | os.PathLike[str], command: str) -> None:
    """Write a command's matplotlib figure, in the format that the name ends in."""
    metadata = {"Creator": FIGURE_MARK.format(command)}
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110, metadata=metadata)


@contextmanager
def _removed_if_killed(draft: Path) -> Iterator[None]:
    """A signal that has no handler ends the process without running any ``finally``."""

    def remove_and_end(number: int, _: Any) -> None:
        with suppress(OSError):
            draft.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    numbers = []
    if threading.current_thread() is threading.main_thread():
        known = (getattr(signal, name) for name in _ENDING_SIGNALS if hasattr(signal, name))
        numbers = [number for number in known if signal.getsignal(number) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
