"""Find the settings that tie a guest to its card, edit them, and put them back."""
