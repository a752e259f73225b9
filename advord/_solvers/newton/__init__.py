"""The fast solver: an augmented Lagrangian method with semismooth Newton steps."""
