"""The masking of secrets that the API and the conductor both need."""
