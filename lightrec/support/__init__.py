"""What any part may use: atomic files, memory limits, printable text and messages."""
