import gc

# With Python's default, tests that run whole services in their own process
# spend a fifth of their time searching those services' objects for garbage.
gc.set_threshold(100_000, 20, 100)
