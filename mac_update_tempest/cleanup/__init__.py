"""Find and remove what a killed test run left in the cloud."""
