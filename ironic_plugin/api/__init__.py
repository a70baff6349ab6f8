"""The bare metal API."""
