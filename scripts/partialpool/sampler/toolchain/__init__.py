"""CmdStan and compiled programs, kept in a cache that all of a user's projects share."""
