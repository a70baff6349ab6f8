"""The side tables, beside Ironic's own."""
