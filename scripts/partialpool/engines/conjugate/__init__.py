"""One factor whose beta or gamma population integrates out in closed form."""
