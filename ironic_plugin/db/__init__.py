"""The side tables in Ironic's database: their queries and migrations."""
