"""Nova's API with cells of simulated compute hosts, all on loopback.

The API, RabbitMQ, MariaDB and the hosts' RPC endpoint are real. The hosts and
their devices are simulated. The slow tests and ``tools/bench`` use this.
"""
