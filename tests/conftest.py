from tests.cluster import client, die_once  # noqa: F401
