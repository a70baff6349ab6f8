"""More network hosts and guests, made of namespaces inside a sandbox.

The tests and the benchmark break these, and leave the sandbox's own alone.
"""
