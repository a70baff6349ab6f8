"""The tool that runs inside guests: standard library only, Python 3.9+."""
