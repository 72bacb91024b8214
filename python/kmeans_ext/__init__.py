"""Fast exact k-means that finds K and takes raw tables."""

from ._cluster import cluster
from ._clustering import Clustering, load
from ._progress import Step
from ._tables import Encoder
from ._threshold import cluster_by_threshold

__all__ = ["Clustering", "Encoder", "Step", "cluster", "cluster_by_threshold", "load"]
