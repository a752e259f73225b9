"""The base of the fitted values that a model file holds."""

import msgspec


class Stored(msgspec.Struct, frozen=True, eq=False, dict=True, tag_field="type"):
    """A frozen value whose annotated fields are its place in the model format.

    Give each subclass a ``tag``, so that renaming the class cannot change the format. A new field
    needs a default, which older files take. ``__post_init__`` raises ``ValueError`` for fields that
    do not fit together, which is how a damaged file is refused.
    """
