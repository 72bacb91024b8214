"""Points, and the row sources that the drivers read them through."""
