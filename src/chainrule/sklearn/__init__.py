"""Estimators for scikit-learn: stand-ins for its two MLPs, and two that take any layers."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        'chainrule.sklearn needs scikit-learn: pip install ".[sklearn]" in the project\'s folder'
    )

from .converters import register_converters
from .layered import NetworkClassifier, NetworkRegressor
from .mlp import MLPClassifier, MLPRegressor

register_converters()

__all__ = ["MLPClassifier", "MLPRegressor", "NetworkClassifier", "NetworkRegressor"]
