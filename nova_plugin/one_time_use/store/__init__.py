"""A device's two records, in the ledger and in Placement, kept in step."""
