"""Finding where installed code differs from what a plugin relies on."""
