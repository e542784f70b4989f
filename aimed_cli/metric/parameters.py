"""A metric's parameters in a few words each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
SYMBOLS = {"sigma": "σ", "eta": "η", "ridge": "λ", "gamma": "γ"}


def number(value: float) -> str:
    """Return three significant digits, with an exponent only for extremes."""
    digits, _, exponent = f"{float(f'{value:.3g}'):,g}".partition("e")
    power = "×10" + str(int(exponent)).translate(SUPERSCRIPTS) if exponent else ""
    return digits.replace("-", "−") + power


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
