"""How likely is a robot mission to succeed?

>>> import vipars
>>> result = vipars.verify("wheel_slip.pars", runs=1000)
>>> 0 <= result.criteria[0].lower <= result.criteria[0].upper <= 1
True
"""

from . import events, results
from ._analyses import calibrate, diff, tune, worst
from ._error import Diagnostic, Error
from ._missions import compare, simulate, sweep, translate, verify
from ._monitor import Monitor
from ._native import VERSION as __version__

__all__ = [
    "Diagnostic",
    "Error",
    "Monitor",
    "__version__",
    "calibrate",
    "compare",
    "diff",
    "events",
    "results",
    "simulate",
    "sweep",
    "translate",
    "tune",
    "verify",
    "worst",
]
