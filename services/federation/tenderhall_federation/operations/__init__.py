"""The hall's timer, health, metrics, pauses, retention and needs."""
