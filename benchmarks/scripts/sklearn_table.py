"""scikit-learn's MLP behind scaling and encoding: TRAIN.csv TEST.csv TARGET SEPARATOR."""

import json
import sys
import warnings

import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

warnings.simplefilter("ignore")
x, x_test = (pd.read_csv(path, sep=sys.argv[4], na_values="?") for path in sys.argv[1:3])
y, y_test = x.pop(sys.argv[3]), x_test.pop(sys.argv[3])
numbers = list(x.select_dtypes("number"))
categories = [name for name in x if name not in numbers and x[name].nunique() < len(x) / 2]
encoder = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    (OneHotEncoder(handle_unknown="ignore", sparse_output=False), categories),
)
if pd.api.types.is_numeric_dtype(y):
    name = "r2"
    mlp = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
else:
    name, mlp = "accuracy", MLPClassifier(random_state=0)
print(json.dumps({name: make_pipeline(encoder, mlp).fit(x, y).score(x_test, y_test)}))
