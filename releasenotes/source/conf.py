"""Sphinx's settings for the release notes."""

project = 'Outfitter'
copyright = 'Outfitter contributors'
extensions = ['openstackdocstheme', 'reno.sphinxext']
html_theme = 'openstackdocs'
html_theme_options = {'display_badge': False}
openstackdocs_auto_name = False
