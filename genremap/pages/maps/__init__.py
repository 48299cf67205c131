"""Genre maps: building, serializing, loading and rendering them."""
