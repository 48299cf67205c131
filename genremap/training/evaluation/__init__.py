"""Cross-validation of recipes and scoring of stored maps."""
