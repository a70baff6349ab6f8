"""Open vSwitch and the host kernel: bridges, flows and stored records."""
