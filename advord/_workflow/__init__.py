"""From a table to a fitted model and its report, and from a saved model to its predictions."""
