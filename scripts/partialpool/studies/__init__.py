"""The heavier studies: crosscheck, recover and calibrate."""
