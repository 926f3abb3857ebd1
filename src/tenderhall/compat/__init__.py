"""Working with other systems: syndicate-os, Paperclip and Hermes desktop."""
