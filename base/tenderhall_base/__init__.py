"""The code that all of Tenderhall's packages share. It is internal: programs import from `tenderhall`."""
