"""The host's one HAProxy, which signs each guest's requests for Nova."""
