"""Finding volumes in directories and archives, and passing each to the reader of its format."""
