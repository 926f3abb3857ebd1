"""Where an agent works, and how what it leaves there becomes evidence."""
