"""Models of RecBole's general family."""
