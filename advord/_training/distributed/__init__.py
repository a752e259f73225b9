"""Train the adversarial model on Dask data, in a few passes over rows that stay on the workers."""
