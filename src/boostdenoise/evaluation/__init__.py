"""Metrics, benchmarks, tables and pictures."""
