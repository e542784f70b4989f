"""A metric's parameters in a few words each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aimed_cli.wording import number

SYMBOLS = {"sigma": "σ", "eta": "η", "ridge": "λ", "gamma": "γ"}


def in_words(parameters: Mapping[str, Any]) -> list[str]:
    """Return phrases such as "σ = 1" and "mass 2", for the parameters that have an effect."""
    phrases = []
    for name, value in parameters.items():
        if np.isnan(value).any() or value == (1 if name == "gamma" else 0):
            continue
        amount = " × ".join(map(number, dict.fromkeys(np.ravel(value))))
        phrase = f"{SYMBOLS[name]} = {amount}" if name in SYMBOLS else f"{name} {amount}"
        phrases.append("unit length" if name == "unit_length" else phrase)
    return phrases
