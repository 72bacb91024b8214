"""A clustering in words and pictures. Reports take a predictor and plain values."""
