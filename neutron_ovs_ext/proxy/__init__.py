"""The host's one HAProxy, which vouches for each guest to Nova."""
