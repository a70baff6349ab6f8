"""The tests, a folder a tier. ``tools/test`` runs them."""

import pathlib

import hypothesis

ROOT = pathlib.Path(__file__).resolve().parents[1]

hypothesis.settings.register_profile(
    'seeded',
    database=None,
    deadline=None,
    derandomize=True,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile('seeded')
