from tests.cluster import cluster  # noqa: F401
