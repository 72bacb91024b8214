"""Fast exact k-means that finds K and takes raw tables."""
