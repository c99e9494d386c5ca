"""Models of RecBole's sequential family."""
