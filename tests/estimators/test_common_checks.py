import pytest
import sklearn.cluster
from sklearn.base import clone
from sklearn.utils import estimator_checks
from sklearn.utils._test_common.instance_generator import _get_expected_failed_checks

from kmeans_ext.sklearn import KMeans, MiniBatchKMeans, TableEncoder

# scikit-learn runs these on its own estimators, beside check_estimator.
FURTHER_CHECKS = [
    "check_dataframe_column_names_consistency",
    "check_get_feature_names_out_error",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform_pandas",
    "check_global_output_transform_pandas",
    "check_set_output_transform_polars",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "excused"),
    [
        (KMeans(), _get_expected_failed_checks(sklearn.cluster.KMeans())),
        (MiniBatchKMeans(), _get_expected_failed_checks(sklearn.cluster.MiniBatchKMeans())),
        (TableEncoder(), {}),
    ],
)
def test_check_estimator(estimator, excused):
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=excused, on_skip=None
    )
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", [KMeans(3), MiniBatchKMeans(3), TableEncoder()], ids=str)
@pytest.mark.parametrize("check", FURTHER_CHECKS)
def test_further_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, clone(estimator))


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_parameters_are_validated(estimator):
    estimator_checks.check_param_validation(estimator.__name__, estimator(3))
