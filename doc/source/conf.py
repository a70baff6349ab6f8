"""Sphinx's settings for the manual."""

project = 'Outfitter'
copyright = 'Outfitter contributors'
extensions = [
    'openstackdocstheme',
    'oslo_config.sphinxext',
    'nova_plugin.extra_specs.sphinxext',
]
html_theme = 'openstackdocs'
templates_path = ['_templates']
html_theme_options = {
    'analytics_tracking_code': '',
    'display_badge': False,
    'sidebar_mode': 'toctree',
}
openstackdocs_auto_name = False
highlight_language = 'console'
