"""The extension module. Every ``openstack`` run imports it: keep it light."""

import argparse

API_NAME = 'outfitter'
API_VERSION_OPTION = 'os_outfitter_api_version'
DEFAULT_API_VERSION = '1'


def build_option_parser(
    parser: argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    """Add no global option: each command knows the version that it needs."""
    return parser
