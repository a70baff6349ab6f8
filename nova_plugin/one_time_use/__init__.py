"""One-time-use PCI devices: no server gets one that has not been cleaned."""
