"""A working plugin of each kind. `flightsw plugins new` copies one, under a name of its own."""
