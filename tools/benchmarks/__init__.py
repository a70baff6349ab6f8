"""What ``tools/bench`` runs inside the sandbox."""
