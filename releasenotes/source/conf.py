"""Sphinx's settings for the release notes."""

project = 'Outfitter'
copyright = 'Outfitter contributors'
extensions = ['openstackdocstheme', 'reno.sphinxext']
html_theme = 'openstackdocs'
templates_path = ['../../doc/source/_templates']
html_theme_options = {'analytics_tracking_code': '', 'display_badge': False}
openstackdocs_auto_name = False
