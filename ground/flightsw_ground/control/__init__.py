"""Mission control: it prepares a mission, flies it, and watches from outside the links."""
