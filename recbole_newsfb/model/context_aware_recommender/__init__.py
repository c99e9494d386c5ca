"""Models of RecBole's context-aware family."""
