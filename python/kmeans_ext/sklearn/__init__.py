"""scikit-learn estimators over the same engine."""

from .._base.extras import needs_extra

with needs_extra("sklearn", "kmeans_ext.sklearn"):
    from ._kmeans import KMeans
    from ._minibatch import MiniBatchKMeans
    from ._table_encoder import TableEncoder

__all__ = ["KMeans", "MiniBatchKMeans", "TableEncoder"]
