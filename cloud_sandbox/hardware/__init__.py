"""The simulated hardware: all of the sandbox that is not real."""
