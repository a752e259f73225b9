"""From checked rows to fitted models: the path over C, and every search on top of it."""
