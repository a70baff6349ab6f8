"""Inside nova-compute: guarding claims, and keeping the ledger up to date."""
