"""Estimators that are fitted to made-up data, and exported with their converters' defaults."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    datasets,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline, make_union

Array = NDArray[Any]
_UNSEEN_ROWS = 1000
_CATEGORICAL = [0, 1]


@dataclass(frozen=True)
class Data:
    """`classes` is 0 for a regression."""

    classes: int = 0
    targets: int = 1
    labels: tuple[object, ...] = ()
    missing: bool = False
    categories: int = 0  # How many values the first two features take.
    dtype: type = np.float32
    rows: int = 300
    features: int = 8

    def make(self) -> tuple[Array, Array, Array]:
        """The features and the targets to fit to, and further features."""
        shape = {"n_samples": self.rows + _UNSEEN_ROWS, "n_features": self.features}
        shape |= {"n_informative": self.features * 3 // 4, "random_state": 0}
        if self.classes:
            x, y = datasets.make_classification(n_classes=self.classes, flip_y=0.05, **shape)
        else:
            x, y = datasets.make_regression(n_targets=self.targets, noise=10, **shape)
            y /= y.std()
        random = np.random.default_rng(0)
        if self.categories:
            ranks = x[:, _CATEGORICAL].argsort(axis=0).argsort(axis=0)
            x[:, _CATEGORICAL] = random.permutation(self.categories)[
                ranks * self.categories // len(x)
            ]
        if self.missing:
            x[random.random(x.shape) < 0.1] = np.nan
        x = x.astype(self.dtype)
        y = np.array(self.labels)[y] if self.labels else y
        return x[: self.rows], y[: self.rows], x[self.rows :]


@dataclass(frozen=True)
class Case:
    estimator: Callable[[], Any]
    data: Data
    options: dict[str, object] | None = None

    def export(self) -> tuple[onnx.ModelProto, Array]:
        """The model, and rows that it has not seen."""
        x, y, unseen = self.data.make()
        np.random.seed(0)
        estimator = self.estimator()
        types = [("X", FloatTensorType([None, x.shape[1]]))]
        if isinstance(estimator, xgboost.XGBModel):
            return onnxmltools.convert_xgboost(estimator.fit(x, y), initial_types=types), unseen
        if isinstance(estimator, lightgbm.LGBMModel):
            estimator.set_params(verbose=-1, min_data_per_group=5)
            estimator.fit(x, y, categorical_feature=_CATEGORICAL if self.data.categories else [])
            return onnxmltools.convert_lightgbm(estimator, initial_types=types), unseen
        is_isolation_forest = isinstance(estimator, ensemble.IsolationForest)
        # Their converter has to be told its opsets.
        opsets = {"": 18, "ai.onnx.ml": 3} if is_isolation_forest else None
        model = skl2onnx.to_onnx(
            estimator.fit(x, y), x[:1], options=self.options, target_opset=opsets
        )
        return model, unseen


def without_maps(model: onnx.ModelProto) -> onnx.ModelProto:
    """Building a dict for each row would take both runtimes longer than the trees do."""
    for node in model.graph.node:
        if node.op_type == "ZipMap":
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
    for output in model.graph.output:
        if output.type.HasField("sequence_type"):
            output.ClearField("type")
    return model


_BINARY, _MULTICLASS, _REGRESSION = Data(classes=2), Data(classes=4), Data()
_NAMED = Data(classes=3, labels=("setosa", "versicolor", "virginica"))


def _pipeline(*steps: Callable[[], Any]) -> Callable[[], Any]:
    return lambda: make_pipeline(*(step() for step in steps))


def _boosters() -> Iterator[tuple[str, Case]]:
    tasks = {"binary": _BINARY, "multiclass": _MULTICLASS, "regression": _REGRESSION}
    for library, classifier, regressor in [
        ("XGB", xgboost.XGBClassifier, xgboost.XGBRegressor),
        ("XGBRF", xgboost.XGBRFClassifier, xgboost.XGBRFRegressor),
        ("LGBM", lightgbm.LGBMClassifier, lightgbm.LGBMRegressor),
    ]:
        for task, data in tasks.items():
            estimator = classifier if data.classes else regressor
            yield f"{library} {task}", Case(estimator, data)
            yield f"{library} {task}, missing", Case(estimator, replace(data, missing=True))
            if library == "LGBM":
                categorical = replace(data, categories=24, missing=True, rows=1000)
                yield f"{library} {task}, categories", Case(estimator, categorical)
    yield "LGBM named", Case(lightgbm.LGBMClassifier, _NAMED)
    forest = partial(lightgbm.LGBMClassifier, boosting_type="rf", subsample=0.7, subsample_freq=1)
    yield "LGBM forest", Case(forest, _BINARY)


def _classifiers() -> Iterator[tuple[str, Case]]:
    logistic = linear_model.LogisticRegression
    voters = [("linear", logistic()), ("tree", tree.DecisionTreeClassifier(max_depth=4))]
    estimators: list[Callable[[], Any]] = [
        tree.DecisionTreeClassifier,
        ensemble.RandomForestClassifier,
        ensemble.ExtraTreesClassifier,
        partial(ensemble.GradientBoostingClassifier, n_estimators=30),
        partial(ensemble.HistGradientBoostingClassifier, max_iter=30),
        partial(ensemble.AdaBoostClassifier, n_estimators=10),
        ensemble.BaggingClassifier,
        partial(ensemble.VotingClassifier, voters, voting="soft", flatten_transform=False),
        partial(ensemble.StackingClassifier, voters),
        logistic,
        linear_model.RidgeClassifier,
        linear_model.SGDClassifier,
        svm.LinearSVC,
        svm.SVC,
        svm.NuSVC,
        naive_bayes.GaussianNB,
        naive_bayes.BernoulliNB,
        neighbors.KNeighborsClassifier,
        discriminant_analysis.LinearDiscriminantAnalysis,
        partial(neural_network.MLPClassifier, max_iter=30),
        partial(calibration.CalibratedClassifierCV, logistic(), cv=2),
        partial(multiclass.OneVsRestClassifier, logistic()),
    ]
    for estimator in estimators:
        for task, data in {"binary": _BINARY, "multiclass": _MULTICLASS, "named": _NAMED}.items():
            yield f"{type(estimator()).__name__} {task}", Case(estimator, data)
    for kernel in ["linear", "poly", "rbf", "sigmoid"]:
        for task, data in {"binary": _BINARY, "multiclass": _MULTICLASS}.items():
            machine = partial(svm.SVC, kernel=kernel, probability=True)
            yield f"SVC {kernel} with probabilities {task}", Case(machine, data)
    forest = ensemble.RandomForestClassifier
    yield "forest, missing", Case(forest, replace(_MULTICLASS, missing=True))
    yield "forest, labels -1 and 7", Case(forest, replace(_BINARY, labels=(-1, 7)))
    yield "forest of integers", Case(forest, replace(_MULTICLASS, dtype=np.int64))
    yield "forest without ZipMap", Case(forest, _NAMED, {"zipmap": False})
    yield "forest in columns", Case(forest, _NAMED, {"zipmap": "columns"})
    yield (
        "logistic of doubles",
        Case(logistic, replace(_NAMED, dtype=np.float64), {"zipmap": False}),
    )
    with_leaves: dict[str, object] = {"decision_leaf": True, "zipmap": False}
    yield "tree with its leaves", Case(tree.DecisionTreeClassifier, _BINARY, with_leaves)
    yield "logistic raw scores", Case(logistic, _BINARY, {"raw_scores": True})


def _regressors() -> Iterator[tuple[str, Case]]:
    estimators: list[Callable[[], Any]] = [
        tree.DecisionTreeRegressor,
        ensemble.RandomForestRegressor,
        ensemble.GradientBoostingRegressor,
        ensemble.HistGradientBoostingRegressor,
        partial(ensemble.AdaBoostRegressor, n_estimators=10),
        partial(ensemble.IsolationForest, n_estimators=10),
        linear_model.LinearRegression,
        linear_model.BayesianRidge,
        svm.SVR,
        svm.LinearSVR,
        svm.OneClassSVM,
        neighbors.KNeighborsRegressor,
        cluster.KMeans,
        partial(mixture.GaussianMixture, 3),
    ]
    for estimator in estimators:
        yield type(estimator()).__name__, Case(estimator, _REGRESSION)
    several, doubles = Data(targets=3), Data(dtype=np.float64)
    yield "forest of 3 targets", Case(ensemble.RandomForestRegressor, several)
    yield "ridge of 3 targets", Case(linear_model.Ridge, several)
    yield "SVR of 3 targets", Case(partial(multioutput.MultiOutputRegressor, svm.SVR()), several)
    yield "boosting, missing", Case(ensemble.HistGradientBoostingRegressor, Data(missing=True))
    yield "neighbours by CDist", Case(neighbors.KNeighborsRegressor, Data(), {"optim": "cdist"})
    process = partial(gaussian_process.GaussianProcessRegressor, alpha=0.1)
    yield "Gaussian process by CDist", Case(process, doubles, {"optim": "cdist"})


def _pipelines() -> Iterator[tuple[str, Case]]:
    logistic = linear_model.LogisticRegression
    steps: list[Callable[[], Any]] = [
        preprocessing.StandardScaler,
        preprocessing.MinMaxScaler,
        preprocessing.MaxAbsScaler,
        preprocessing.RobustScaler,
        preprocessing.Binarizer,
        preprocessing.PolynomialFeatures,
        preprocessing.PowerTransformer,
        partial(preprocessing.KBinsDiscretizer, encode="onehot-dense"),
        partial(decomposition.PCA, 4),
        partial(feature_selection.SelectKBest, k=4),
        partial(make_union, preprocessing.StandardScaler(), decomposition.TruncatedSVD()),
    ]
    for step in steps:
        yield f"{type(step()).__name__} pipeline", Case(_pipeline(step, logistic), _MULTICLASS)
    for norm in ["l1", "l2", "max"]:
        yield f"Normalizer {norm}", Case(partial(preprocessing.Normalizer, norm), _REGRESSION)
    imputing = _pipeline(impute.SimpleImputer, preprocessing.StandardScaler, logistic)
    yield "SimpleImputer pipeline", Case(imputing, replace(_NAMED, missing=True))
    for encoder in [
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        preprocessing.OneHotEncoder(drop="first"),
        preprocessing.OrdinalEncoder(),
    ]:
        columns = partial(
            compose.make_column_transformer, (encoder, _CATEGORICAL), remainder="passthrough"
        )
        for dtype in [np.float32, np.int64]:
            data = replace(_BINARY, categories=6, dtype=dtype)
            yield f"{encoder} of {dtype.__name__}", Case(_pipeline(columns, logistic), data)


CHECKED = dict([*_boosters(), *_classifiers(), *_regressors(), *_pipelines()])

_LARGE = Data(classes=2, rows=10_000, features=30)
BOOSTED = {
    "XGBoost, binary": Case(xgboost.XGBClassifier, _LARGE),
    "XGBoost, 10 classes": Case(xgboost.XGBClassifier, replace(_LARGE, classes=10, rows=3000)),
    "XGBoost, 500 trees of depth 8": Case(
        partial(xgboost.XGBRegressor, n_estimators=500, max_depth=8, learning_rate=0.05),
        replace(_LARGE, classes=0, missing=True),
    ),
    "LightGBM, binary": Case(lightgbm.LGBMClassifier, _LARGE),
    "LightGBM, categories": Case(lightgbm.LGBMRegressor, replace(_LARGE, classes=0, categories=40)),
    "scikit-learn, 100 trees of depth 3": Case(
        partial(ensemble.GradientBoostingRegressor, max_features=5), replace(_LARGE, classes=0)
    ),
}
OTHERS = {
    "Random forest, fully grown": Case(ensemble.RandomForestClassifier, replace(_LARGE, classes=5)),
    "One tree": Case(tree.DecisionTreeRegressor, replace(_LARGE, classes=0)),
    "SVC": Case(svm.SVC, replace(_LARGE, classes=3, rows=2000)),
    "SVC with probabilities": Case(
        partial(svm.SVC, probability=True), replace(_LARGE, classes=4, rows=500)
    ),
    "Scaler and logistic regression": Case(
        _pipeline(preprocessing.StandardScaler, linear_model.LogisticRegression), _LARGE
    ),
}
