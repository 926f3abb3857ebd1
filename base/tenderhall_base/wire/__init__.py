"""The models that cross HTTP. Requests are cleaned and bounded; replies may gain fields but never lose one."""
