"""The default architecture: detects the mobs, inpaints them, and leaves every other pixel alone."""
