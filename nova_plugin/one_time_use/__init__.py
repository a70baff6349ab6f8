"""One-time-use PCI devices."""
