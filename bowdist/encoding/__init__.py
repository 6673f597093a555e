"""Words to one vector an image."""
