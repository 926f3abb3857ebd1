"""The email transport, which reads a mailbox through IMAP and answers through SMTP."""
