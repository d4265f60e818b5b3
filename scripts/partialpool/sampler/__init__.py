"""The Stan route: CmdStan, its programs, and their draws."""
