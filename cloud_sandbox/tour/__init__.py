"""A short tour of the five features, checked as it goes."""
