"""Choosing K: grow far too many clusters on a sample, merge them down, and score each K."""

from .search import Choice, find_k

__all__ = ["Choice", "find_k"]
