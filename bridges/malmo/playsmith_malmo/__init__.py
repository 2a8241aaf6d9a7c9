"""The bridge to Minecraft through Malmo: collects training pairs, and shows erased frames live."""
