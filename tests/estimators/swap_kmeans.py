"""A pytest plugin that runs scikit-learn's own k-means tests on our KMeans."""

import inspect
import re

import sklearn.cluster

from kmeans_ext.sklearn import KMeans

sklearn.cluster.KMeans = KMeans


def is_about_public_kmeans(item):
    source = inspect.getsource(item.function)
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(value is sklearn.cluster.MiniBatchKMeans for value in parameters):
        return False
    ours = any(value is KMeans for value in parameters) or re.search(r"\bKMeans\(", source)
    return ours and "._init_centroids(" not in source


def pytest_collection_modifyitems(items):
    items[:] = filter(is_about_public_kmeans, items)
