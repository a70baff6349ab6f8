"""A real, disposable all-in-one OpenStack cloud."""
