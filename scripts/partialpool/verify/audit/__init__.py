"""The audit of the rows. It imports nothing of the engines, and shares no arithmetic with them."""
