"""Encoders and mechanisms that models share. They go upstream with the models that use them."""
