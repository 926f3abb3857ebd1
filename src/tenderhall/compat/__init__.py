"""Support for other systems: syndicate-os, Paperclip and Hermes desktop."""
