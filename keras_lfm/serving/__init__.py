"""The HTTP server behind `keras-lfm serve`. Its interface is its routes: see docs/serving.md."""
