"""Kubernetes' quantities, as exact numbers."""

import re
from fractions import Fraction

_UNITS = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": Fraction(1)}
_UNITS |= {unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)}
_UNITS |= {f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)}


def parse_quantity(text: str) -> Fraction:
    """Of text that the API server has accepted."""
    number, unit = re.split(r"(?<=[0-9.])(?=[a-zA-Z]*$)", text)
    return Fraction(number) * _UNITS[unit]


def parse_amounts(quantities: dict[str, str]) -> dict[str, Fraction]:
    return {name: parse_quantity(text) for name, text in quantities.items()}
