"""Option lists, one module for each suite. They import only oslo.config."""
