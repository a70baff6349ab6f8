"""Ironic's API with the plugin, for a WSGI server, on any release."""

import ironic.wsgi

from ironic_plugin import mounting

application = mounting.required(ironic.wsgi.application)
