"""Fit what standard input asks for, with whichever advord is on the path, and answer with the cost.

It runs as a script, so that an earlier release can stand in for this one.
"""

import pickle
import resource
import sys
import time
import warnings
from importlib import import_module

warnings.simplefilter("ignore")
while sys.stdin.buffer.peek(1):
    path, options, X, y = pickle.load(sys.stdin.buffer)
    module, _, name = path.rpartition(".")
    model = getattr(import_module(module), name)(**options)
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(seconds, peak, getattr(model, "duality_gap_", 0.0), flush=True)
