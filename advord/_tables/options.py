"""The choices that settle how an ambiguous file is read."""

from dataclasses import dataclass

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass
class ReadOptions:
    """The arguments of ``read_table``, and what a command knows about the file beforehand."""

    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    na: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    # Names that the header should hold. They tell it from a title, and one sheet from another.
    expected: tuple[str, ...] = ()
    command_line: bool = False

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise ValueError(
                    f"{self.flag('delimiter')} takes one character, 'tab' or 'space'; "
                    f"got {self.delimiter!r}."
                )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{self.flag('decimal')} takes '.' or ','; got {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError(f"{self.flag('header_row')} counts from 1, and 0 means no header.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise ValueError(f"There is no text encoding named {self.encoding!r}.") from None

    def flag(self, name: str, value: object = None) -> str:
        """An option as this user would type it, for a message."""
        if self.command_line:
            flag = "--" + name.replace("_", "-")
            return flag if value is None else f"{flag} {value!r}"
        if value is not None and name in ("na", "categorical"):
            value = [value]
        return f"{name}=" + ("..." if value is None else repr(value))
