"""The ``advord`` command: choose a subcommand, run it, and turn failures into one line."""

import argparse
import errno
import io
import os
import re
import shlex
import stat
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from advord import __version__
from advord._utils.options import spelled_by
from advord._utils.words import printable, spell

# Each names a module beside this one with ``add_arguments(parser)`` and ``run(args) -> int``.
# Those modules import the heavy libraries inside ``run``, so that --help is instant.
_COMMANDS = {
    "fit": "train a model on a table, and estimate its error",
    "predict": "write a saved model's predictions for a table",
    "evaluate": "score a saved model on a labelled table",
    "effects": "estimate how much each column moves the rating, with standard errors",
    "show": "describe a saved model",
    "demo": "train on bundled data and verify the answers",
    "game": "solve one game in closed form and as an LP, or exactly",
    "derive": "print the closed form of a loss's game, and whether argmax is consistent",
    "verify": "check the fast code against cvxpy on seeded random problems",
    "reproduce": "rerun an experiment of the two sources, beside their figures",
}
# These share a module, and so have ``add_NAME_arguments`` and ``run_NAME``.
_SHARED_MODULES = {"evaluate": "saved", "show": "saved", "game": "games", "derive": "games"}
# argparse would take a value such as -1,0,1 for an option.
_MAY_START_WITH_A_DASH = ("--order", "--na", "--abstain-label", "--values")
# It would take a potential such as -2e-1 for one too, but not after a space, which float ignores.
_NEGATIVE_NUMBER = re.compile(r"-\.?\d[\d._eE/+-]*")
# As a shell reports a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
# The arguments whose flags have other names.
_FLAG_NAMES = {
    "classes": "order",
    "class_weight": "balanced",
    "monotone": "increasing",
    "n_jobs": "jobs",
    "random_state": "seed",
    "sample_weight": "weights",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, _line("error", f"{message}. See {self.prog} --help.") + "\n")


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="advord", description="Train classifiers on the loss that matters.")
    parser.add_argument("--version", action="version", version=f"advord {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        description = summary[0].upper() + summary[1:] + "."
        # An abbreviation that works today would break when a later option shares its start.
        command = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        if name == chosen:
            module = import_module(f"advord._cli.{_SHARED_MODULES.get(name, name)}")
            own = f"_{name}" if name in _SHARED_MODULES else ""
            getattr(module, f"add{own}_arguments")(command)
            command.set_defaults(run=getattr(module, f"run{own}"))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    words = _shield_values(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's letters
    try:
        args = _parser(next((word for word in words if word in _COMMANDS), None)).parse_args(words)
        with _warnings_as_lines(), spelled_by(partial(_as_flag, args)):
            _check_seed_and_jobs(args)
            status = int(args.run(args))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, OSError, MemoryError, ImportError) as error:
        if _is_closed_pipe(error):
            # Python flushes standard output again as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _PIPE_CLOSED
        print(_line("error", _describe(error)), file=sys.stderr)
        return 1


def _as_flag(args: argparse.Namespace, name: str, value: object) -> str | None:
    """An option as one would type it after this command, or None if the command lacks it."""
    name = _FLAG_NAMES.get(name, name)
    if name not in args:
        return None
    flag = "-C" if name == "C" else "--" + name.replace("_", "-")
    if name == "increasing":
        return f"{flag} or --decreasing"
    if value is None or isinstance(getattr(args, name), bool):
        return flag
    items = [spell(item) for item in (value if isinstance(value, list | tuple) else [value])]
    if name == "na":  # which is repeated, because a spelling may hold a comma
        return " ".join(f"{flag} {shlex.quote(item)}" for item in items)
    if isinstance(value, list | tuple):
        items = ['"' + x.replace('"', '""') + '"' if {*x} & {*',"'} else x for x in items]
    return f"{flag} {shlex.quote(','.join(items))}"


def _check_seed_and_jobs(args: argparse.Namespace) -> None:
    if getattr(args, "jobs", 1) == 0:
        raise ValueError("--jobs must be at least 1, or -1 for one a core.")
    if not 0 <= getattr(args, "seed", 0) < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}.")


def _is_closed_pipe(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno == errno.EINVAL and sys.platform == "win32":
        # Windows has this one code for a closed pipe and for a file's illegal name.
        return error.filename is None and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _shield_values(argv: Sequence[str]) -> list[str]:
    words: list[str] = []
    for word in argv:
        is_option = word.startswith("--") and word[2:3].isalpha()
        if words and words[-1] in _MAY_START_WITH_A_DASH and not is_option:
            words[-1] += f"={word}"
        elif words[:1] == ["game"] and _NEGATIVE_NUMBER.fullmatch(word):
            words.append(f" {word}")
        else:
            words.append(word)
    return words


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    """Show each distinct warning once, without the source line that Python adds.

    Unless someone is watching, they wait for the command to end, so that a failure is one line.
    """
    lines: dict[str, None] = {}
    is_watched = sys.stderr.isatty()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if (line := _line("warning", str(message))) not in lines and is_watched:
            from tqdm import tqdm  # it steps around a progress bar

            tqdm.write(line, file=sys.stderr)
        lines[line] = None

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
    if not is_watched:
        sys.stderr.writelines(f"{line}\n" for line in lines)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or ("Out of memory." if isinstance(error, MemoryError) else repr(error))


def _line(kind: str, message: str) -> str:
    return f"advord: {kind}: {printable(' '.join(message.split()))}"
