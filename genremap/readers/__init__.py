"""Reading each input format."""
