"""The model format, field by field. docs/model-format.md is its description.

Names in a file are spelt out here, apart from those of classes and attributes, so that renaming
those cannot change the format.
"""
