"""Reword the library's advice, which names Python's arguments, for someone who types flags."""

import re

# In order. The columns are standardised already, and no flag sets the solver or its limits.
_REWORDINGS = {
    r"Standardise the columns, lower C, or (raise max_iter|use solver='newton')\.": "Lower -C.",
    r"Raise C, standardise the columns, or": "Raise -C, or",
    r"Standardise the columns, and check that they": "Check that the columns",
    r"\braise C\b": "raise -C",
    r"Try larger values of C\.": "Try a larger -C, without --tune.",
    r"Raise the cost of abstaining": "Raise --abstain-cost",
    r"\bor a kernel\b": "or --kernel rbf",
    r"\bTry a kernel\b": "Try --kernel rbf",
    r"\ba higher temperature\b": "a higher --temperature",
    r"\bset class_weight='balanced'": "pass --balanced",
    r"\bclass_weight='balanced'": "--balanced",
    r"loss='absolute' or advord\.WeightedAbsolute\(\.\.\.\)": "the absolute loss, weighted or not",
    r"WeightedAbsolute has (\d+) values": r"--values lists \1 numbers",
    r"classes=\[\.\.\.\]": "--order",
    r"\bAutoOrdinalClassifier\b": "--model auto",
    r"\bGaussianAUCClassifier\b": "--model auc",
    r"(?<=\s)(temperature|features|kernel)='?([\w.+-]*\w)'?": r"--\1 \2",
    r"\bpredict_proba still\b": "advord predict --proba still",
    r"(?<=\s)n_landmarks\b": "--n-landmarks",
}


def in_flags(message: str) -> str:
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    return message
