"""File, table and XML input and output that is independent of any volume format."""
