"""The world outside the nodes: the clock, the radio channel, the processes, and injected faults."""
