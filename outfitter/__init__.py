"""What the plugins of every service share."""
