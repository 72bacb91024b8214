"""The outlier-threshold test, and the clustering that is built on it."""
