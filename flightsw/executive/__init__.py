"""The executive: it runs a node's handlers, jobs and links, one step at a time and without I/O."""
