"""The automatic model as a frozen value: its columns, encoding, kernels and ranges."""
