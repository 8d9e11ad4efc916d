"""ZeroMQ addresses, keys and sockets."""
