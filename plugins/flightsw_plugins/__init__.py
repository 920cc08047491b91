"""The built-in plugins, a folder for each kind. They use only what any other plugin can."""
