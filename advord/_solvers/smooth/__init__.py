"""Newton's method for the soft game."""
