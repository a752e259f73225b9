"""Free text and tick-all answers: how they are recognised, and split into terms."""

import heapq
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from advord._columns.cells import Cells
from advord._columns.kinds import (
    MAX_CATEGORIES,
    Column,
    Parsed,
    is_named_as_id,
    salt_from,
    salted_hashes,
)
from advord._utils.stored import require
from advord._utils.typing import Ints
from advord._utils.words import spell

_SAMPLE_SIZE = 1000  # distinct values, from which a column is recognised
_MIN_TEXTS = 15  # fewer different values are categories, however long
_SENTENCE_WORDS = 6  # longer than a name or a title, so it is text even if every value repeats
_PHRASE_WORDS = 1.5  # shorter values are codes
_NEW_SHARE = 0.1  # of the rows, whose phrase no other row has; with fewer, phrases are categories
_NAME_SHARE = 0.8  # of the values; some people's names do not look like one
_OPTION_SHARE = 0.75  # a tick-all question has at most this many options for each different answer
_MOBILITY = 1.3  # and an option turns up at this many positions in the list, on average
_SEPARATORS = ";|,"
_NUMERAL = re.compile(r"\D{0,4}(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|[\d.]+,\d+)\D{0,4}")

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese.
# Hangul has spaces, but its endings join their words. Each of these characters is a token.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_GLUED = re.compile(rf"[^\W\d{_UNSPACED}]+")
_GLUED_LENGTH = 15  # letters on average, which single words and names do not reach
_RUN_LENGTH = 4  # of a token in such text
_ASCII_TOKEN = re.compile(r"[a-z0-9]+(?:'[a-z]+)?|\S")
# An odd 64-bit number, so that a pair's hash depends on the order of its words.
_PAIR_MULTIPLIER = 0x2545F4914F6CDD1D


class Text(Column, tag="text"):
    """Read as an index into the table's ``Documents``. A tick-all answer has a ``separator``.

    Text that ``is_glued`` has words of an alphabet with no spaces between them.
    """

    kind = "text"
    priority = 40

    separator: str = ""
    is_glued: bool = False
    salt: str = ""

    def __post_init__(self) -> None:
        require(self.salt.isascii(), "the salt is not ASCII")

    @classmethod
    def detect(cls, cells: Cells) -> Column | None:
        if cells.array is not None:
            return None
        column = cls.declared(cells)
        if column.separator:
            return column
        texts = _sample(cells)
        n_words = np.mean([_n_words(text) for text in texts])
        if n_words >= _SENTENCE_WORDS and len(cells.distinct) > MAX_CATEGORIES:
            return column
        are_phrases = (n_words >= _PHRASE_WORDS or column.is_glued) and len(texts) >= _MIN_TEXTS
        are_often_new = np.count_nonzero(cells.counts == 1) > _NEW_SHARE * cells.counts.sum()
        are_names = is_named_as_id(cells.name) or np.mean([*map(_is_name, texts)]) > _NAME_SHARE
        return column if are_phrases and are_often_new and not are_names else None

    @classmethod
    def declared(cls, cells: Cells) -> Self:
        """The column as text, whatever else it might be taken for."""
        texts = _sample(cells)
        separator = next((mark for mark in _SEPARATORS if _is_tick_all(texts, mark)), "")
        first = heapq.nsmallest(_SAMPLE_SIZE, map(str, cells.factorized[1]))  # in any row order
        is_glued = (
            all(map(_GLUED.fullmatch, texts)) and np.mean([*map(len, texts)]) >= _GLUED_LENGTH
        )
        return cls(cells.name, separator=separator, is_glued=bool(is_glued), salt=salt_from(first))

    def read(self, cells: Cells) -> Parsed:
        texts = [one if isinstance(one, str) else spell(one) for one in cells.factorized[1]]
        return Parsed(cells.by_row(np.arange(len(texts))), documents=Documents(texts, self))

    def tokens(self, text: str) -> list[str]:
        """Words, numbers and single signs, in lower case; or ticked options, or runs of letters."""
        is_ascii = text.isascii()
        text = text.lower() if is_ascii else unicodedata.normalize("NFKC", text).casefold()
        if self.separator:
            return _options(text, self.separator)
        if self.is_glued:
            return [
                text[start : start + _RUN_LENGTH] for start in range(len(text) - _RUN_LENGTH + 1)
            ]
        if is_ascii:
            return _ASCII_TOKEN.findall(text)
        return _any_token().findall(text.replace("\u2019", "'"))


class Terms(NamedTuple):
    """How often each document has each term, which is a token or two tokens in a row.

    The three first arrays are those of a CSR matrix of documents by terms. A term has its hash in
    ``hashes``, and the indices of its ``tokens`` in a row of ``parts``, where -1 is no token.
    """

    counts: Ints
    indices: Ints
    starts: Ints
    hashes: Ints
    parts: Ints
    tokens: Sequence[str]
    lengths: Ints

    def spell(self, terms: Ints) -> list[str]:
        return [
            self.tokens[first] if second < 0 else f"{self.tokens[first]} {self.tokens[second]}"
            for first, second in self.parts[terms].tolist()
        ]


class Documents:
    """A column's distinct texts. All subsets of the rows share it, so each text is split once."""

    def __init__(self, texts: list[str], column: Text) -> None:
        self.texts = texts
        self.column = column
        self.encoded: tuple[Any, Any] = (
            None,
            None,
        )  # the last encoder, and what it made of the texts

    @cached_property
    def terms(self) -> Terms:
        codes, lengths, tokens = self._token_codes()
        documents = np.repeat(np.arange(len(lengths)), lengths)
        hashes = salted_hashes(tokens, self.column.salt)
        parts = np.column_stack([np.arange(len(tokens)), np.full(len(tokens), -1)])
        if not self.column.separator:
            follows = documents[1:] == documents[:-1]
            pair_codes, pairs = pd.factorize((codes[:-1] * len(tokens) + codes[1:])[follows])
            first, second = np.divmod(pairs, max(len(tokens), 1))
            hashes = np.concatenate([hashes, hashes[first] * _PAIR_MULTIPLIER + hashes[second]])
            parts = np.vstack([parts, np.column_stack([first, second])])
            codes = np.concatenate([codes, len(tokens) + pair_codes])
            documents = np.concatenate([documents, documents[1:][follows]])
        n_terms = max(len(hashes), 1)
        entries, counts = np.unique(documents * n_terms + codes, return_counts=True)
        starts = np.searchsorted(entries, np.arange(len(lengths) + 1) * n_terms)
        return Terms(counts, entries % n_terms, starts, hashes, parts, tokens, lengths)

    def _token_codes(self) -> tuple[Ints, Ints, list[str]]:
        """Every token's index among the distinct tokens, each text's length, and those tokens."""
        indices = _Numbering()
        by_text = [list(map(indices.__getitem__, self.column.tokens(one))) for one in self.texts]
        lengths = np.array([len(codes) for codes in by_text], dtype=np.intp)
        return np.fromiter(chain.from_iterable(by_text), np.int64), lengths, list(indices)


class _Numbering(dict[str, int]):
    def __missing__(self, key: str) -> int:
        self[key] = len(self)
        return self[key]


@cache
def _any_token() -> re.Pattern[str]:
    # To Python a combining mark is no letter, which would cut up every word of Hindi or Tamil.
    signs = map(chr, range(0x300, 0x3000))
    marks = "".join(sign for sign in signs if unicodedata.category(sign).startswith("M"))
    letter = rf"[^\W_{_UNSPACED}]"
    return re.compile(rf"{letter}(?:{letter}|[{marks}])*(?:'[a-z]+)?|\S[{marks}]*")


def _sample(cells: Cells) -> list[str]:
    distinct = cells.factorized[1]
    return [spell(value) for value in distinct[:: 1 + len(distinct) // _SAMPLE_SIZE]]


def _n_words(text: str) -> float:
    """Where there are no spaces, two characters make about one word."""
    spaced, n_characters = _UNSPACED_CHARACTER.subn(" ", text)
    return len(spaced.split()) + n_characters / 2


def _options(text: str, separator: str) -> list[str]:
    return [option for part in text.split(separator) if (option := " ".join(part.split()))]


def _is_tick_all(texts: list[str], separator: str) -> bool:
    """Whether these distinct answers are lists of a smaller number of options."""
    lists = [text for text in texts if separator in text]
    if len(lists) < len(texts) / 3 or (separator == "," and all(map(_NUMERAL.fullmatch, lists))):
        return False
    answers = [_options(text, separator) for text in texts]
    n_options = len(set(chain.from_iterable(answers)))
    # In "Paris, France" there are always two parts, and each keeps its position.
    n_positioned = len({pair for answer in answers for pair in enumerate(answer)})
    are_lists = n_positioned >= _MOBILITY * n_options or len(set(map(len, answers))) > 1
    return are_lists and n_options <= _OPTION_SHARE * len(texts)


def _is_name(text: str) -> bool:
    """As in "Ada King" and "patient 17"."""
    words = text.split()
    return len(words) == 2 and (text.istitle() or words[1].isdecimal())
