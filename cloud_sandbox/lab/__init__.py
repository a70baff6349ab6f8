"""More network hosts and guests, made of namespaces inside a sandbox.

Tests and benchmarks break these, so that the sandbox's own host keeps working.
"""
