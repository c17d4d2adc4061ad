"""The wire: the .proto, its generated stubs, and conversion to and from `camera` types."""
