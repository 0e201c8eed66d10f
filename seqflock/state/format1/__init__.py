"""What release 0.1 stored, and its migration."""
