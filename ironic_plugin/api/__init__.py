"""What runs in ironic-api: the routes, and changes to upstream's routes."""
