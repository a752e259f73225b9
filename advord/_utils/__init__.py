"""What every layer may use: types, checks, labels, kernels, threads and words."""
