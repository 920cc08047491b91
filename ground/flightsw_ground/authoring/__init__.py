"""For plugin authors: a list of what is installed, a package to start from, and a conformance suite."""
