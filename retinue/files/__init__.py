"""Users' files: which of them an agent may see, and their text."""
