"""The hardware-in-the-loop harness. It imports neither Tempest nor the plugin."""
