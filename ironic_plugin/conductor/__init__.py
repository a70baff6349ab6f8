"""What runs in ironic-conductor: the hook that plans and records deploys."""
