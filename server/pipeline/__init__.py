"""From frames to results, as plain functions. Nothing here knows of gRPC."""
