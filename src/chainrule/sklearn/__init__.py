"""Estimators for scikit-learn: stand-ins for its MLPs, two for any layers, and two for tables."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        'chainrule.sklearn needs scikit-learn: pip install ".[sklearn]" in the project\'s folder'
    )

from .converters import register_converters
from .layered import NetworkClassifier, NetworkRegressor
from .mlp import MLPClassifier, MLPRegressor
from .tables import TableClassifier, TableRegressor

register_converters()

__all__ = [
    "MLPClassifier",
    "MLPRegressor",
    "NetworkClassifier",
    "NetworkRegressor",
    "TableClassifier",
    "TableRegressor",
]
