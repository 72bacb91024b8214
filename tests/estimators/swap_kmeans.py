"""A pytest plugin that runs scikit-learn's own k-means tests on our KMeans."""

import inspect
import re

import sklearn.cluster

from kmeans_ext.sklearn import KMeans

sklearn.cluster.KMeans = KMeans

# Tests of these reach inside scikit-learn's own estimator.
PRIVATE = re.compile(r"\._init_centroids\(|\._tol\b|lloyd_iter_chunked")


def is_about_public_kmeans(item):
    source = inspect.getsource(item.function)
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(value is sklearn.cluster.MiniBatchKMeans for value in parameters):
        return False
    ours = any(value is KMeans for value in parameters) or re.search(r"\bKMeans\(", source)
    return ours and not PRIVATE.search(source)


def pytest_collection_modifyitems(items):
    items[:] = filter(is_about_public_kmeans, items)
