"""skl2onnx finds a converter by an estimator's exact type, so it must be told of the stand-ins."""

from __future__ import annotations

from .mlp import MLPClassifier, MLPRegressor


def register_converters() -> None:
    """Give the stand-ins the converters of scikit-learn's MLPs, which read the same attributes."""
    try:
        from skl2onnx import update_registered_converter
        from skl2onnx.common._registration import get_converter, get_shape_calculator
        from skl2onnx.operator_converters import multilayer_perceptron as mlp
    except Exception:  # absent or broken: that concerns only those who import it themselves
        return
    for model, function in (
        (MLPClassifier, mlp.convert_sklearn_mlp_classifier),
        (MLPRegressor, mlp.convert_sklearn_mlp_regressor),
    ):
        theirs = f"Sklearn{model.__name__}"
        update_registered_converter(
            model,
            f"Chainrule{model.__name__}",
            get_shape_calculator(theirs),
            function,
            options=get_converter(theirs).get_allowed_options(),
        )
