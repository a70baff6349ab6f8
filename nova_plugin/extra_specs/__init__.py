"""Flavor extra specs: their definitions, and validation against them.

Nothing here handles a request. The routes are in ``nova_plugin.api``.
"""
