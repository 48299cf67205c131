"""The page model: genre probabilities and confidence from page counts."""
