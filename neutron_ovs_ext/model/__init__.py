"""Plain data: guests, their Meta addresses, and the records of both."""
