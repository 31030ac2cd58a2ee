"""Heart cells and tissue. Nothing below this package knows cardiology."""
