"""The audit trail: the history of every host, beside Nova's API database."""
