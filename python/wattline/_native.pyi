# The module that python/native builds, in the order of its files.

__version__: str

# devices.cpp

# telemetry.cpp
