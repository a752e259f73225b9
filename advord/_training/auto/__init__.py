"""Train the automatic model: deal folds, encode, learn distances, search over C, and mix."""
