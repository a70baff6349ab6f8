"""Sphinx's settings for the manual."""

import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).with_name('_exts')))

project = 'Outfitter'
copyright = 'Outfitter contributors'
extensions = [
    'openstackdocstheme',
    'cliff.sphinxext',
    'oslo_config.sphinxext',
    'oslo_policy.sphinxext',
    'nova_plugin.extra_specs.sphinxext',
    'device_states',
    'error_codes',
]
graphviz_output_format = 'svg'
html_theme = 'openstackdocs'
templates_path = ['_templates']
html_static_path = ['_static']
html_css_files = ['outfitter.css']
html_theme_options = {
    'analytics_tracking_code': '',
    'display_badge': False,
    'sidebar_mode': 'toctree',
}
openstackdocs_auto_name = False
# Every listing command has these, from cliff.
autoprogram_cliff_ignored = [
    *('--help', '--format', '--column', '--max-width', '--fit-width'),
    *('--print-empty', '--noindent', '--quote', '--variable'),
    *('--sort-column', '--sort-ascending', '--sort-descending'),
]
highlight_language = 'console'
