"""Settings and data become a result, which every exporter and figure takes."""
