"""Running the hall by chat: one command layer, its transports, and the webhook."""
