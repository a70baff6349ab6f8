"""The migrations of the audit trail's tables."""
