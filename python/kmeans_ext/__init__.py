"""Fast exact k-means that finds K and takes raw tables."""

from ._api import cluster, cluster_by_threshold, load
from ._base.progress import Step
from ._clustering import Clustering
from ._report.summary import Summary
from ._report.traits import Trait
from ._tables import Encoder

__all__ = [
    "Clustering",
    "Encoder",
    "Step",
    "Summary",
    "Trait",
    "cluster",
    "cluster_by_threshold",
    "load",
]
