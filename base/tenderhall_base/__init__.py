"""What every part of Tenderhall shares. Internal: programs import from `tenderhall`."""
