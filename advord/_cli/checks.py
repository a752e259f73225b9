"""Find before the work starts what would otherwise fail after it."""

import argparse


def check_seed_and_jobs(args: argparse.Namespace) -> None:
    if args.jobs == 0:
        raise ValueError("--jobs must be at least 1, or -1 for one a core.")
    if not 0 <= args.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}.")
