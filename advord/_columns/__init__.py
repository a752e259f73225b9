"""From a table to a matrix: a ``Schema`` reads ``Values``, which an ``Encoder`` encodes."""
