"""A pytest plugin that runs scikit-learn's own k-means tests on our estimators."""

import inspect
import re

import sklearn.cluster

from kmeans_ext.sklearn import KMeans, MiniBatchKMeans

sklearn.cluster.KMeans, sklearn.cluster.MiniBatchKMeans = KMeans, MiniBatchKMeans

# Tests of these reach inside scikit-learn's own estimator.
PRIVATE = re.compile(r"\._init_centroids\(|\._tol\b|lloyd_iter_chunked")


def is_about_public_kmeans(item):
    source = inspect.getsource(item.function)
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    ours = any(value is KMeans or value is MiniBatchKMeans for value in parameters)
    ours = ours or re.search(r"KMeans\(", source)
    return ours and not PRIVATE.search(source)


def pytest_collection_modifyitems(items):
    items[:] = filter(is_about_public_kmeans, items)
