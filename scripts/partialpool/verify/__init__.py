"""What "verified" rests on: diagnostics, agreement of the routes, and the audit of the rows."""
