"""Finding volumes under input paths, and reading each input format."""
