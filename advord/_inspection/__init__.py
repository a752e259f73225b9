"""What a fitted model says of a table's raw columns: effects, their errors, and reasons."""
