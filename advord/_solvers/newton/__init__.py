"""The semismooth Newton augmented Lagrangian method, for piecewise linear losses.

Li, Sun and Toh, "A highly efficient semismooth Newton augmented Lagrangian method for solving Lasso
problems", SIAM Journal on Optimization 28 (2018), 433-458.
"""
