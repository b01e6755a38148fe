"""Sound brackets on the adversarial risk of trained classifiers.

>>> import riskbound
>>> riskbound.report(model, x, y, norm="inf", eps=[2 / 255, 8 / 255])  # doctest: +SKIP
"""

from ._commands import bound, distance, merge, report, risk, wasserstein
from ._native import VERSION, InputError
from ._results import Comparison, GateError, Report

__version__ = VERSION
__all__ = [
    "Comparison",
    "GateError",
    "InputError",
    "Report",
    "bound",
    "distance",
    "merge",
    "report",
    "risk",
    "wasserstein",
]
